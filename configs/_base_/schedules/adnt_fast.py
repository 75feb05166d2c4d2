"""For a CPU: everything after a frozen backbone learns from cached features."""

data = dict(views=1)
model = dict(
    backbone=dict(frozen_stages=4),
    necks=dict(norm=dict(fixed=True), memory=dict(temperature=0.1)),
    # More helps a near target, whose classifier beats its centres, but unsettles a distant one.
    losses=dict(arce=dict(weight=5)),
)
optim_wrapper = dict(
    optimizer=dict(type='Adam', lr=1e-3, weight_decay=5e-4),
    paramwise_cfg=None,
)
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=400, val_interval=200)
# A classifier that is not yet sure of the sources follows the target more readily.
phases = dict(
    pretrain=dict(
        optim_wrapper=dict(optimizer=dict(lr=2e-4)),
        train_cfg=dict(max_iters=150, val_interval=None),
    )
)
