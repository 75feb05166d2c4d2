"""MCC with DCAN's correction on Office-31, in minutes on a CPU. Tuned on A->W and D->A."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(backbone=dict(gated_stages=[]))
optim_wrapper = dict(optimizer=dict(lr=0.03, weight_decay=0.01))
