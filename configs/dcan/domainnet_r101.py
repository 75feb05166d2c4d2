"""DCAN on DomainNet with ResNet-101."""

_base_ = ['./domainnet.py']
model = dict(backbone=dict(depth=101, pretrained='timm/resnet101.tv_in1k'))
published = {
    'infograph->quickdraw': 5.9,
    'infograph->real': 54.6,
    'infograph->sketch': 28.5,
    'quickdraw->infograph': 5.6,
    'quickdraw->real': 18.4,
    'quickdraw->sketch': 16.2,
    'real->infograph': 18.5,
    'real->quickdraw': 4.0,
    'real->sketch': 33.4,
    'sketch->infograph': 17.3,
    'sketch->quickdraw': 10.1,
    'sketch->real': 55.3,
}
