"""Table 4: DCAN without Eq. 4 after pooling."""

_base_ = ['../office31.py']
model = dict(losses=dict(feature_subset=None))
published = {
    'amazon->webcam': 93.8,
    'dslr->webcam': 97.6,
    'webcam->dslr': 100.0,
    'amazon->dslr': 90.6,
    'dslr->amazon': 72.5,
    'webcam->amazon': 71.8,
}
