"""Self-ensembling on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(
    necks=dict(bottleneck=dict(relu=False, dropout=0.5)),
    head=dict(temperature=0.1),
    losses=dict(consistency=dict(ramp=0.5, weight=30.0, threshold=0.7)),
)
