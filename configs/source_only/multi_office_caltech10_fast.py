"""The control for ADNT on Office-Caltech-10: pre-training alone, on as many images."""

_base_ = ['../adnt/office_caltech10_fast.py']
phases = dict(
    pretrain=dict(train_cfg=dict(max_iters=662), optim_wrapper=dict(optimizer=dict(lr=1e-3))),
    adapt=None,
)
published = None
