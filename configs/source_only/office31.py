"""ResNet-50 on the sources of Office-31 alone, with DCAN's schedule."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/resnet50.py',
    '../_base_/schedules/dcan.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['amazon'], target='webcam')
data = dict(domains='source')
faster_recipe = 'configs/source_only/office31_fast.py'
