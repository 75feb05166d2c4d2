"""For a CPU: pre-training on cached features, then adapting with stage 4 trained."""

data = dict(views=2, batch_size=24)
model = dict(
    backbone=dict(frozen_stages=3),
    necks=dict(memory=dict(temperature=0.1)),
    losses=dict(arce=dict(weight=5)),
)
optim_wrapper = dict(
    optimizer=dict(type='Adam', lr=1e-3, weight_decay=5e-4),
    # The attention's gradient is so small that Adam would follow the decay alone, and erase it.
    paramwise_cfg=dict(
        custom_keys={'backbone': dict(lr_mult=0.02), 'necks.cadm': dict(decay_mult=0)}
    ),
)
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=240, val_interval=120)
phases = dict(
    pretrain=dict(
        data=dict(views=1),
        model=dict(backbone=dict(frozen_stages=4)),
        optim_wrapper=dict(optimizer=dict(lr=2e-4)),
        train_cfg=dict(max_iters=200, val_interval=None),
    )
)
faster_recipe = None
