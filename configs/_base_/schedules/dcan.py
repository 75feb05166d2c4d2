train_cfg = dict(max_iters=20000, val_interval=500)
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=1e-4, momentum=0.9, nesterov=True, weight_decay=1e-3),
    paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=10), necks=dict(lr_mult=0.1))),
)
param_scheduler = dict(type='InverseDecayLR', gamma=1, power=0.75)
