train_cfg = dict(max_iters=10000, val_interval=500)
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=0.01, momentum=0.9, nesterov=True, weight_decay=1e-3),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.03))),
    clip_grad=dict(max_norm=20),
)
param_scheduler = dict(type='InverseDecayLR', gamma=10, power=0.75)
