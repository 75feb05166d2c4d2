"""DAN on Office-31."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/dan.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['amazon'], target='webcam')
faster_recipe = 'configs/dan/office31_fast.py'
# The runs of TLlib, each its best epoch by target labels.
published = {'amazon->webcam': 84.2, 'dslr->amazon': 66.9}
