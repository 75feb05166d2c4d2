model = dict(
    teacher=dict(rate=1), losses=dict(pseudo_label=dict(type='ConfidentPseudoLabel', threshold=0.9))
)
data = dict(
    target_augment=dict(
        flip=dict(type='RandomHorizontalFlip'),
        strong=dict(type='RandAugment', num_ops=2, magnitude=10),
    )
)
