"""ADNT on Office-Home, with the paper's optimiser."""

_base_ = [
    '../_base_/datasets/office_home.py',
    '../_base_/models/adnt.py',
    '../_base_/schedules/adnt.py',
    '../_base_/default_runtime.py',
]
task = dict(target='art')
faster_recipe = 'configs/adnt/office31_fast.py'
published = {
    'others->art': 73.8,
    'others->clipart': 66.5,
    'others->product': 85.1,
    'others->real_world': 83.3,
}
