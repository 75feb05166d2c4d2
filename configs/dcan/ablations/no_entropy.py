"""Table 4: DCAN without the target entropy."""

_base_ = ['../office31.py']
model = dict(losses=dict(entropy=None))
published = {
    'amazon->webcam': 92.1,
    'dslr->webcam': 97.1,
    'webcam->dslr': 100.0,
    'amazon->dslr': 91.0,
    'dslr->amazon': 75.1,
    'webcam->amazon': 75.3,
}
