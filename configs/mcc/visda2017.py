"""MCC on VisDA-2017."""

_base_ = [
    '../_base_/datasets/visda2017.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/mcc.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['train'], target='validation')
model = dict(backbone=dict(depth=101, pretrained='timm/resnet101.tv_in1k'))
faster_recipe = 'configs/mcc/office31_fast.py'
