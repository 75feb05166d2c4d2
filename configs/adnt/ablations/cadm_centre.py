"""Table 5: CADM with the centre loss."""

_base_ = ['../office_home.py']
model = dict(losses=dict(arce=None))
published = {
    'others->art': 73.1,
    'others->clipart': 64.2,
    'others->product': 84.3,
    'others->real_world': 83.7,
}
