_base_ = ['./office31.py']
task = dict(target='amazon')
