"""ADDA on digits."""

_base_ = [
    '../_base_/datasets/digits.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/adda.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['mnist'], target='mnist_m')
faster_recipe = 'configs/adda/office31_fast.py'
