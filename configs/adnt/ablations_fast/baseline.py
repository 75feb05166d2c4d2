"""Table 5: pseudo labels alone, on cached Office-31 features."""

_base_ = ['../office31_fast.py']
model = dict(necks=dict(cadm=None), losses=dict(centre=None, arce=None))
published = None
