"""The paper's model and losses, with every stage trained, on a twentieth of its images."""

_base_ = ['./office31.py']

_adapting = ['feature_mmd', 'feature_subset', 'output_mmd', 'output_subset', 'entropy']
model = dict(losses={name: dict(ramp=0.25) for name in _adapting})
optim_wrapper = dict(optimizer=dict(lr=1e-3))
param_scheduler = dict(type='WarmupCosineLR')
train_cfg = dict(max_iters=1000, val_interval=250)
faster_recipe = None
