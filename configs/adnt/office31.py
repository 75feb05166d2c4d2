"""ADNT on Office-31, with the paper's optimiser."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/adnt.py',
    '../_base_/schedules/adnt.py',
    '../_base_/default_runtime.py',
]
task = dict(target='amazon')
faster_recipe = 'configs/adnt/office31_fast.py'
published = {'others->amazon': 74.4, 'others->dslr': 100.0, 'others->webcam': 99.6}
