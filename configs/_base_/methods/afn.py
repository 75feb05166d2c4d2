model = dict(
    necks=dict(bottleneck=dict(width=1000, dropout=0.5)),
    losses=dict(
        norm=dict(type='StepwiseFeatureNorm', weight=0.05),
        entropy=dict(type='TargetEntropy', weight=0.1),
    ),
)
