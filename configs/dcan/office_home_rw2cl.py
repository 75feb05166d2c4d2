_base_ = ['./office_home.py']
task = dict(sources=['real_world'], target='clipart')
