_base_ = ['./photos.py']

task = dict(
    dataset=dict(
        name='office31',
        aliases=['office', 'domain_adaptation_images'],
        domains=['amazon', 'dslr', 'webcam'],
    ),
    source_val=0.05,
)
