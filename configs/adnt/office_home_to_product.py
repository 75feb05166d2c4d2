_base_ = ['./office_home.py']
task = dict(target='product')
