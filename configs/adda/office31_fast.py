"""ADDA on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(necks=dict(bottleneck=dict(dropout=0.5)), losses=dict(adversarial=dict(hidden=256)))
train_cfg = dict(max_iters=300, val_interval=100)
phases = dict(
    adapt=dict(optim_wrapper=dict(paramwise_cfg=dict(custom_keys=dict(necks=dict(lr_mult=0.01)))))
)
