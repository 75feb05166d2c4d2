"""ADNT on DomainNet, with the paper's optimiser."""

_base_ = [
    '../_base_/datasets/domainnet.py',
    '../_base_/models/adnt.py',
    '../_base_/schedules/adnt.py',
    '../_base_/default_runtime.py',
]
task = dict(target='clipart')
model = dict(backbone=dict(depth=101, pretrained='timm/resnet101.tv_in1k'))
data = dict(batch_size=16)
train_cfg = dict(max_iters=60000, val_interval=10000)
faster_recipe = 'configs/adnt/office31_fast.py'
published = {
    'others->clipart': 69.0,
    'others->infograph': 28.2,
    'others->painting': 60.5,
    'others->quickdraw': 16.3,
    'others->real': 68.7,
    'others->sketch': 63.5,
}
