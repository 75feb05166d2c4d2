_base_ = ['./photos.py']

task = dict(
    dataset=dict(
        name='visda2017',
        aliases=['visda', 'visda17'],
        domains=['train', 'validation'],
        metric='mean_class_accuracy',
    ),
    source_val=0.05,
)
