"""For a CPU: everything after a frozen backbone learns from cached features."""

data = dict(views=1)
model = dict(backbone=dict(frozen_stages=4))
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=0.05, momentum=0.9, nesterov=True, weight_decay=3e-3),
    paramwise_cfg=None,
)
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=900, val_interval=300)
faster_recipe = None
