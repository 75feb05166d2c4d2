"""Table 5: CADM without the centre loss."""

_base_ = ['../office_home.py']
model = dict(losses=dict(centre=None, arce=None))
published = {
    'others->art': 72.3,
    'others->clipart': 62.2,
    'others->product': 83.1,
    'others->real_world': 83.1,
}
