_base_ = ['./resnet50.py']

model = dict(necks=dict(bottleneck=dict(type='Bottleneck', width=256)))
