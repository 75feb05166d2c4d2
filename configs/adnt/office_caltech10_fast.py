"""ADNT on Office-Caltech-10 in minutes on a CPU. Tuned on ->caltech."""

_base_ = ['./office_caltech10.py', '../_base_/schedules/adnt_fast.py']
faster_recipe = None
train_cfg = dict(max_iters=384, val_interval=192)
