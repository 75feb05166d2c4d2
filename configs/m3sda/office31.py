"""M3SDA on Office-31."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/m3sda.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(target='webcam')
faster_recipe = 'configs/m3sda/office31_fast.py'
