_base_ = ['./office31.py']
task = dict(sources=['webcam'], target='amazon')
