"""The control for ADNT on Office-31: pre-training alone, on as many images as both phases."""

_base_ = ['../adnt/office31_fast.py']
phases = dict(
    pretrain=dict(train_cfg=dict(max_iters=990), optim_wrapper=dict(optimizer=dict(lr=1e-3))),
    adapt=None,
)
published = None
