_base_ = ['./photos.py']

task = dict(
    dataset=dict(
        name='domainnet',
        domains=['clipart', 'infograph', 'painting', 'quickdraw', 'real', 'sketch'],
        splits=True,
        complete=False,
    ),
    source_val=0.05,
)
