"""BSP on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(
    necks=dict(bottleneck=dict(dropout=0.5)),
    head=dict(temperature=0.1),
    losses=dict(adversarial=dict(hidden=256, weight=4.0)),
)
optim_wrapper = dict(
    optimizer=dict(weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(losses=dict(lr_mult=3))),
)
