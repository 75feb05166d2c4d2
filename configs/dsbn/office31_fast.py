"""DSBN on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(necks=dict(bottleneck=dict(dropout=0.5)), losses=dict(adversarial=dict(hidden=256)))
train_cfg = dict(max_iters=450)
