"""DAN on Office-Caltech-10."""

_base_ = [
    '../_base_/datasets/office_caltech10.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/dan.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['amazon'], target='caltech')
faster_recipe = 'configs/dan/office31_fast.py'
