"""The recipe of `mmda adapt --thorough`: the default, then fine-tuning the last two blocks."""

_base_ = ['./default.py']

phases = dict(
    fine_tune=dict(
        data=dict(
            batch_size=32,
            views=3,
            augment=dict(crop=dict(type='RandomResizedCrop', size=224, scale=[0.5, 1.0])),
        ),
        model=dict(
            backbone=dict(trained_blocks=2),
            necks=dict(shift=dict(rounds=4)),
            losses=dict(pseudo_label=dict(labels=dict(rounds=4))),
        ),
        optim_wrapper=dict(
            optimizer=dict(lr=1e-3),
            paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.02))),
        ),
        param_scheduler=dict(type='WarmupCosineLR'),
        train_cfg=dict(max_iters=400, val_interval=200),
    )
)
