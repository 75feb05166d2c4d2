"""Table 5: CADM with the centre loss, on cached Office-31 features."""

_base_ = ['../office31_fast.py']
model = dict(losses=dict(arce=None))
published = None
