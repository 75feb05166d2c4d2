"""CADM on DCAN's gated backbone, with a gate for each domain."""

_base_ = ['./office31.py']
model = dict(backbone=dict(gated_stages=[1, 2, 3, 4]))
# Gates trained on the sources alone would leave the target's behind.
phases = dict(pretrain=dict(model=dict(backbone=dict(gated_stages=[]))))
published = None
