"""Table 5: pseudo labels alone."""

_base_ = ['../office_home.py']
model = dict(necks=dict(cadm=None), losses=dict(centre=None, arce=None))
published = {
    'others->art': 67.1,
    'others->clipart': 56.6,
    'others->product': 78.6,
    'others->real_world': 77.0,
}
