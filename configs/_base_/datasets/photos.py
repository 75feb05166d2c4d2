data = dict(
    batch_size=32,
    image=dict(resize=256, crop=224),
    augment=dict(flip=dict(type='RandomHorizontalFlip', p=0.5)),
)
