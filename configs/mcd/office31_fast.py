"""MCD on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(losses=dict(discrepancy=dict(weight=10.0, ramp=0.25)))
optim_wrapper = dict(optimizer=dict(lr=0.01))
train_cfg = dict(updates=dict(agree=dict(domains='all', repeat=1)))
