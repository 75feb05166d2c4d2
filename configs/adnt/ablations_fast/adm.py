"""Table 5: plain attention, on cached Office-31 features."""

_base_ = ['../office31_fast.py']
model = dict(necks=dict(cadm=dict(attention='plain')), losses=dict(centre=None, arce=None))
published = None
