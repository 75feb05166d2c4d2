_base_ = ['./office_home.py']
task = dict(sources=['product'], target='real_world')
