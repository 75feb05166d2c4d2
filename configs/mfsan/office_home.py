"""MFSAN on Office-Home."""

_base_ = [
    '../_base_/datasets/office_home.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/mfsan.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(target='clipart')
faster_recipe = 'configs/mfsan/office31_fast.py'
