"""Table 5: AR-CE."""

_base_ = ['../office_home.py']
model = dict(necks=dict(cadm=None), losses=dict(centre=None))
published = {
    'others->art': 69.2,
    'others->clipart': 63.1,
    'others->product': 81.2,
    'others->real_world': 78.6,
}
