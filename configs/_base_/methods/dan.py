model = dict(losses=dict(mmd=dict(type='MMD', weight=1.0, ramp=0.25)))
