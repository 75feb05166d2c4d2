randomness = dict(seed=0)
precision = 'auto'
compile = 'auto'
cache = dict(gigabytes=20)

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=10),
    progress=dict(type='ProgressHook'),
    checkpoint=dict(type='CheckpointHook', interval=1000, minutes=10, max_keep_ckpts=2),
)

selection = dict(
    validators=dict(
        clusters=dict(type='ClusterAgreement'),
        neighbours=dict(type='NeighbourAgreement'),
        information=dict(type='InformationScore'),
        source_accuracy=dict(type='SourceAccuracy'),
        importance_weighted=dict(type='ImportanceWeightedAccuracy'),
    ),
    by='neighbours',
)
