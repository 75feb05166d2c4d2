model = dict(losses=dict(joint_mmd=dict(type='JointMMD', weight=1.0, ramp=0.25)))
