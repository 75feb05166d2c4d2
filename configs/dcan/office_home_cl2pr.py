_base_ = ['./office_home.py']
task = dict(sources=['clipart'], target='product')
