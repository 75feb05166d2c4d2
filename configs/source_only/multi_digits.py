"""The control for ADNT on digits: pre-training alone, on as many images as both phases."""

_base_ = ['../adnt/digits.py']
phases = dict(pretrain=dict(train_cfg=dict(max_iters=375)), adapt=None)
published = None
