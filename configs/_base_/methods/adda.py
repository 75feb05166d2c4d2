model = dict(
    teacher=dict(rate=0, sees='source'),
    losses=dict(ce=None, adversarial=dict(type='InvertedLabelAdversarial')),
)
phases = dict(
    pretrain=dict(
        data=dict(domains='source'),
        model=dict(
            teacher=None,
            losses=dict(_delete_=True, ce=dict(type='SourceCrossEntropy', label_smoothing=0.1)),
        ),
    ),
    adapt=dict(
        data=dict(domains='target'),
        optim_wrapper=dict(
            paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=0), necks=dict(lr_mult=0.1)))
        ),
    ),
)
