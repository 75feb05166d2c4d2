"""M3SDA on digits."""

_base_ = [
    '../_base_/datasets/digits.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/m3sda.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(target='mnist_m')
faster_recipe = 'configs/m3sda/office31_fast.py'
