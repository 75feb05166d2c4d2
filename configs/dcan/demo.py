"""DCAN as `make demo` runs it."""

_base_ = ['../_base_/models/dcan.py', '../_base_/demo.py', '../_base_/default_runtime.py']
model = dict(
    losses=dict(
        feature_mmd=dict(ramp=0.5),
        feature_subset=dict(weight=0.1, ramp=0.5),
        output_mmd=dict(ramp=0.5),
        output_subset=dict(weight=0.1, ramp=0.5),
        entropy=dict(ramp=0.5),
    )
)
