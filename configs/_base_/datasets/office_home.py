_base_ = ['./photos.py']

task = dict(
    dataset=dict(
        name='office_home',
        aliases=['OfficeHomeDataset_10072016', 'office_home_65'],
        domains=['art', 'clipart', 'product', 'real_world'],
    ),
    source_val=0.05,
)
