model = dict(
    backbone=dict(norm='domain'),
    necks=dict(bottleneck=dict(per_domain=True)),
    teacher=dict(rate=0),
    losses=dict(
        adversarial=dict(type='DomainAdversarial'), pseudo_label=dict(type='BlendedPseudoLabel')
    ),
)
phases = dict(
    align=dict(model=dict(teacher=None, losses=dict(pseudo_label=None))),
    self_train=dict(model=dict(losses=dict(adversarial=None))),
)
