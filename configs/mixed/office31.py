"""MCC with DCAN's correction and gates on Office-31, training the whole network."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/resnet50.py',
    '../_base_/methods/mixed.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['amazon'], target='webcam')
model = dict(backbone=dict(gated_stages=[1, 2, 3, 4]))
faster_recipe = 'configs/mixed/office31_fast.py'
