"""DAN on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(
    necks=dict(bottleneck=dict(relu=False)),
    head=dict(temperature=0.1),
    losses=dict(mmd=dict(weight=2.0)),
)
