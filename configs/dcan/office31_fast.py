"""DCAN on Office-31 in minutes on a CPU. Tuned on A->W and D->A."""

_base_ = ['./office31.py']
faster_recipe = None

data = dict(views=1)
model = dict(
    backbone=dict(frozen_stages=3, gated_stages=[4]),
    head=dict(type='BottleneckHead', relu=False, temperature=0.1),
    losses=dict(
        feature_mmd=dict(ramp=0.5),
        feature_subset=dict(ramp=0.5),
        output_mmd=dict(weight=15, ramp=0.5),
        output_subset=dict(ramp=0.5),
        entropy=dict(weight=0.6, ramp=0.5),
    ),
)
optim_wrapper = dict(
    optimizer=dict(lr=0.05, weight_decay=3e-3),
    paramwise_cfg=dict(custom_keys={'head': None, 'backbone.layer4': dict(lr_mult=0)}),
)
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(val_interval=None)
phases = dict(
    head=dict(
        model=dict(backbone=dict(frozen_stages=4, gated_stages=[])), train_cfg=dict(max_iters=700)
    ),
    gates=dict(train_cfg=dict(max_iters=150)),
)
