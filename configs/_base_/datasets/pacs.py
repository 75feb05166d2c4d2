_base_ = ['./photos.py']

task = dict(
    dataset=dict(name='pacs', domains=['art_painting', 'cartoon', 'photo', 'sketch']),
    source_val=0.05,
)
