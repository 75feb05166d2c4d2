"""Table 5: plain attention."""

_base_ = ['../office_home.py']
model = dict(necks=dict(cadm=dict(attention='plain')), losses=dict(centre=None, arce=None))
published = {
    'others->art': 69.7,
    'others->clipart': 60.2,
    'others->product': 81.3,
    'others->real_world': 79.5,
}
