"""ADNT on Office-Caltech-10, with the paper's optimiser."""

_base_ = [
    '../_base_/datasets/office_caltech10.py',
    '../_base_/models/adnt.py',
    '../_base_/schedules/adnt.py',
    '../_base_/default_runtime.py',
]
task = dict(target='amazon')
faster_recipe = 'configs/adnt/office_caltech10_fast.py'
published = {
    'others->amazon': 96.3,
    'others->caltech': 97.6,
    'others->dslr': 100.0,
    'others->webcam': 100.0,
}
