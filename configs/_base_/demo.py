"""The images that tools/demo.py writes, and a ResNet-18 small enough to learn them from nothing."""

task = dict(
    dataset=dict(name='demo', domains=['plain', 'on_photos']), sources=['plain'], target='on_photos'
)
data = dict(batch_size=32, image=dict(resize=18, crop=16))
model = dict(
    backbone=dict(depth=18, base_channels=16, pretrained=None, norm='batch', strides=[1, 2, 1, 1]),
    head=dict(type='BottleneckHead', hidden=64, relu=False, temperature=0.1),
)
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=2e-3))
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=500)
