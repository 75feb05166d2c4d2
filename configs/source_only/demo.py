"""The control of `make demo`."""

_base_ = ['../_base_/models/resnet50.py', '../_base_/demo.py', '../_base_/default_runtime.py']
data = dict(domains='source')
