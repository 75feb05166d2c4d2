"""ADDA on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(necks=dict(bottleneck=dict(dropout=0.5)), losses=dict(adversarial=dict(hidden=256)))
train_cfg = dict(max_iters=300, val_interval=None)
_rates = dict(necks=dict(lr_mult=0.003), losses=dict(decay_mult=0))
phases = dict(
    adapt=dict(
        # The source model runs without dropout, so dropout would give the target's rows away.
        model=dict(necks=dict(bottleneck=dict(dropout=0))),
        optim_wrapper=dict(paramwise_cfg=dict(custom_keys=_rates)),
        train_cfg=dict(max_iters=700, val_interval=350),
    )
)
