"""DCAN on Office-Home, with the paper's recipe."""

_base_ = [
    '../_base_/datasets/office_home.py',
    '../_base_/models/dcan.py',
    '../_base_/schedules/dcan.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['art'], target='clipart')
faster_recipe = 'configs/dcan/office31_fast.py'
published = {
    'art->clipart': 54.5,
    'art->product': 75.7,
    'art->real_world': 81.2,
    'clipart->art': 67.4,
    'clipart->product': 74.0,
    'clipart->real_world': 76.3,
    'product->art': 67.4,
    'product->clipart': 52.7,
    'product->real_world': 80.6,
    'real_world->art': 74.1,
    'real_world->clipart': 59.1,
    'real_world->product': 83.5,
}
