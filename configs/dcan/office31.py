"""DCAN on Office-31, with the paper's recipe."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/dcan.py',
    '../_base_/schedules/dcan.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['amazon'], target='webcam')
faster_recipe = 'configs/dcan/office31_fast.py'
published = {
    'amazon->webcam': 95.0,
    'dslr->webcam': 97.5,
    'webcam->dslr': 100.0,
    'amazon->dslr': 92.6,
    'dslr->amazon': 77.2,
    'webcam->amazon': 74.9,
}
