"""DSBN on Office-31."""

_base_ = [
    '../_base_/datasets/office31.py',
    '../_base_/models/bottleneck.py',
    '../_base_/methods/dsbn.py',
    '../_base_/schedules/sgd.py',
    '../_base_/default_runtime.py',
]
task = dict(sources=['amazon'], target='webcam')
faster_recipe = 'configs/dsbn/office31_fast.py'
# As the DCAN paper reports them.
published = {'amazon->webcam': 92.7, 'dslr->amazon': 71.7}
