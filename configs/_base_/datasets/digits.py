task = dict(
    dataset=dict(name='digits', domains=['mnist', 'mnist_m', 'usps'], splits=True),
    source_val=0.05,
)
data = dict(batch_size=32, image=dict(resize=36, crop=32))
