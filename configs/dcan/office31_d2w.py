_base_ = ['./office31.py']
task = dict(sources=['dslr'], target='webcam')
