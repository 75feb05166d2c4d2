model = dict(
    type='DomainAdaptor',
    backbone=dict(
        type='GatedResNet', depth=50, pretrained='timm/resnet50.tv_in1k', gated_stages=[]
    ),
    head=dict(type='LinearHead'),
    losses=dict(ce=dict(type='SourceCrossEntropy')),
)
