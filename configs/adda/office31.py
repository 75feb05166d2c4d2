"""ADDA on Office-31."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/adda.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['amazon'], target='webcam')
faster_recipe = 'configs/adda/office31_fast.py'
# The runs of TLlib, each its best epoch by target labels.
published = {'amazon->webcam': 94.6, 'dslr->amazon': 69.6}
