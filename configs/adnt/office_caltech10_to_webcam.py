_base_ = ['./office_caltech10.py']
task = dict(target='webcam')
