"""ADNT from MNIST and USPS to MNIST-M, in minutes on a CPU. Tuned on this task."""

_base_ = [
    '../_base_/datasets/digits.py',
    '../_base_/models/adnt.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['mnist', 'usps'], target='mnist_m')

data = dict(augment=dict(invert=dict(type='RandomInvert', p=0.5)))
# ImageNet's statistics fit neither domain, so the backbone measures its own.
model = dict(backbone=dict(norm='domain'))
optim_wrapper = dict(
    optimizer=dict(type='Adam', lr=1e-3, weight_decay=5e-4),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
)
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=150)
phases = dict(
    pretrain=dict(
        model=dict(backbone=dict(norm='batch')),
        optim_wrapper=dict(paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.5)))),
    )
)
