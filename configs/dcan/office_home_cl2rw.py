_base_ = ['./office_home.py']
task = dict(sources=['clipart'], target='real_world')
