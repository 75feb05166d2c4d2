_base_ = ['./office31.py']
task = dict(sources=['amazon'], target='webcam')
