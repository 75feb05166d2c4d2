"""M3SDA on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(
    necks=dict(bottleneck=dict(relu=False, dropout=0.5)), losses=dict(moments=dict(weight=0.1))
)
optim_wrapper = dict(optimizer=dict(lr=0.01))
