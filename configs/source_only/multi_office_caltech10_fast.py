"""The control for ADNT on Office-Caltech-10: pre-training alone, on as many images."""

_base_ = ['../adnt/office_caltech10_fast.py']
phases = dict(pretrain=dict(train_cfg=dict(max_iters=666)), adapt=None)
published = None
