_base_ = ['./photos.py']

task = dict(
    dataset=dict(
        name='office_caltech10',
        aliases=['office_caltech'],
        domains=['amazon', 'caltech', 'dslr', 'webcam'],
    ),
    source_val=0.05,
)
