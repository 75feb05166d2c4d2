"""Table 5: CADM without the centre loss, on cached Office-31 features."""

_base_ = ['../office31_fast.py']
model = dict(losses=dict(centre=None, arce=None))
published = None
