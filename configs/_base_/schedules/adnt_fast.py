"""For a CPU: everything after a frozen backbone learns from cached features."""

data = dict(views=1)
model = dict(backbone=dict(frozen_stages=4))
optim_wrapper = dict(
    optimizer=dict(type='Adam', lr=1e-3, weight_decay=5e-4),
    paramwise_cfg=None,
)
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=350, val_interval=175)
phases = dict(pretrain=dict(train_cfg=dict(max_iters=200, val_interval=None)))
