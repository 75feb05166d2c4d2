"""`mmda adapt`: self-training on frozen DINOv2 features. Tuned on A->W, D->A and digits."""

_base_ = ['../_base_/default_runtime.py']
task = dict(source_val=0.05)

data = dict(batch_size=128, views=1, image=dict(resize=224, crop=224, interpolation='bicubic'))
model = dict(
    type='DomainAdaptor',
    backbone=dict(type='TimmBackbone', name='vit_small_patch14_dinov2.lvd142m', frozen=True),
    necks=dict(shift=dict(type='TargetShift', rounds=8)),
    head=dict(type='LinearHead', temperature=0.1),
    losses=dict(
        ce=dict(type='SourceCrossEntropy'),
        pseudo_label=dict(
            type='PseudoLabelCrossEntropy', labels=dict(type='NeighbourLabels', rounds=8), weight=2
        ),
    ),
)
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=3e-3, weight_decay=0.01))
train_cfg = dict(max_iters=160, min_epochs=3)
phases = dict(
    source=dict(
        data=dict(domains='source'),
        model=dict(
            necks=dict(shift=None), losses=dict(_delete_=True, ce=dict(type='SourceCrossEntropy'))
        ),
        optim_wrapper=dict(optimizer=dict(lr=0.01)),
        param_scheduler=dict(type='WarmupCosineLR', warmup=0),
        train_cfg=dict(max_iters=300, min_epochs=5),
    ),
    adapt=dict(),
)
# Self-training follows the target's clusters, which helps only if they resemble the classes.
selection = dict(floor=0.4)
