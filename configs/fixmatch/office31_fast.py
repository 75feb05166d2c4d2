"""FixMatch on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(
    necks=dict(bottleneck=dict(dropout=0.7)),
    losses=dict(pseudo_label=dict(weight=0.5, ramp=0.5, threshold=0.7)),
)
