"""DCAN on DomainNet with ResNet-50, with the paper's recipe."""

_base_ = [
    '../_base_/datasets/domainnet.py',
    '../_base_/models/dcan.py',
    '../_base_/schedules/dcan.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['infograph'], target='quickdraw')
train_cfg = dict(val_interval=5000)
faster_recipe = 'configs/dcan/office31_fast.py'
# On an earlier release of DomainNet, so not directly comparable.
published = {
    'infograph->quickdraw': 3.8,
    'infograph->real': 51.1,
    'infograph->sketch': 24.4,
    'quickdraw->infograph': 3.7,
    'quickdraw->real': 14.5,
    'quickdraw->sketch': 12.3,
    'real->infograph': 17.5,
    'real->quickdraw': 2.7,
    'real->sketch': 31.1,
    'sketch->infograph': 16.2,
    'sketch->quickdraw': 8.7,
    'sketch->real': 53.2,
}
