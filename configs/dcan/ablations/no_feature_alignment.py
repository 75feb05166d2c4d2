"""Table 4: DCAN without Eqs. 3 and 4 after pooling."""

_base_ = ['../office31.py']
model = dict(losses=dict(feature_mmd=None, feature_subset=None))
published = {
    'amazon->webcam': 90.1,
    'dslr->webcam': 96.5,
    'webcam->dslr': 100.0,
    'amazon->dslr': 86.5,
    'dslr->amazon': 63.6,
    'webcam->amazon': 69.6,
}
