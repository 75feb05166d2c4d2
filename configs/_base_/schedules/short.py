"""For a CPU: stage 4 of the backbone trains too, from cached outputs of stage 3."""

data = dict(views=2)
model = dict(backbone=dict(frozen_stages=3))
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=0.01, momentum=0.9, nesterov=True, weight_decay=3e-3),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
    clip_grad=dict(max_norm=20),
)
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=300, val_interval=100)
faster_recipe = None
