"""The control for every fast recipe: the same network and schedule, on the source alone."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']

model = dict(
    head=dict(type='BottleneckHead', relu=False, temperature=0.1, dropout=0.3),
    losses=dict(ce=dict(label_smoothing=0.1)),
)
train_cfg = dict(max_iters=2000, val_interval=None)
# The runs of TLlib, each its best epoch by target labels.
published = {'amazon->webcam': 75.8, 'dslr->amazon': 63.6}
