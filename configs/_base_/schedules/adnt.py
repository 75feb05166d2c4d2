# The paper's optimiser: the extractor has ten times the classifier's learning rate.
train_cfg = dict(max_iters=3000, val_interval=500)
optim_wrapper = dict(
    optimizer=dict(type='Adam', lr=1e-6, weight_decay=5e-4),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=10))),
)
# The paper gives no pre-training, and 1e-6 would leave a new classifier untrained.
phases = dict(
    pretrain=dict(
        optim_wrapper=dict(
            optimizer=dict(lr=1e-3),
            paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.01))),
        ),
        param_scheduler=dict(type='WarmupCosineLR'),
    )
)
