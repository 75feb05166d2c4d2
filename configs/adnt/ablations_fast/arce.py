"""Table 5: AR-CE, on cached Office-31 features."""

_base_ = ['../office31_fast.py']
model = dict(necks=dict(cadm=None), losses=dict(centre=None))
published = None
