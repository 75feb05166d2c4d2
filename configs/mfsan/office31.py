"""MFSAN on Office-31."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/mfsan.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(target='webcam')
faster_recipe = 'configs/mfsan/office31_fast.py'
# As the ADNT paper reports them.
published = {'others->amazon': 72.7, 'others->dslr': 99.5, 'others->webcam': 98.5}
