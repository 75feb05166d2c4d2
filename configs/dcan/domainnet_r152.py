"""DCAN on DomainNet with ResNet-152."""

_base_ = ['./domainnet.py']
model = dict(backbone=dict(depth=152, pretrained='timm/resnet152.tv_in1k'))
published = {
    'infograph->quickdraw': 8.8,
    'infograph->real': 54.2,
    'infograph->sketch': 31.7,
    'quickdraw->infograph': 5.6,
    'quickdraw->real': 20.6,
    'quickdraw->sketch': 17.1,
    'real->infograph': 21.9,
    'real->quickdraw': 8.0,
    'real->sketch': 37.3,
    'sketch->infograph': 19.5,
    'sketch->quickdraw': 16.5,
    'sketch->real': 56.8,
}
