"""M3SDA on PACS."""

_base_ = [
    '../_base_/datasets/pacs.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/m3sda.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(target='sketch')
faster_recipe = 'configs/m3sda/office31_fast.py'
