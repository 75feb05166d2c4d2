model = dict(
    necks=dict(bottleneck=None),
    head=dict(type='EnsembleHead'),
    losses=dict(
        ce=dict(type='MemberCrossEntropy', own_source=True),
        mmd=dict(type='MemberMMD', ramp=0.25),
        discrepancy=dict(type='MemberDiscrepancy', ramp=0.25),
    ),
)
