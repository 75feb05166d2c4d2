"""The fast recipes' bottleneck and head with no adaptation. Its rate was tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(necks=dict(bottleneck=dict(type='Bottleneck', width=256, dropout=0.5)))
optim_wrapper = dict(optimizer=dict(lr=0.003))
published = {'amazon->webcam': 75.8, 'dslr->amazon': 63.6}
