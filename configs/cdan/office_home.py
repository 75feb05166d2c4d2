"""CDAN on Office-Home."""

_base_ = [
    '../_base_/datasets/office_home.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/cdan.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['art'], target='clipart')
faster_recipe = 'configs/cdan/office31_fast.py'
