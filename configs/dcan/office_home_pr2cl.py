_base_ = ['./office_home.py']
task = dict(sources=['product'], target='clipart')
