_base_ = ['./office_home.py']
task = dict(sources=['art'], target='real_world')
