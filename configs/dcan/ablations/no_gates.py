"""Table 4: DCAN without the gates."""

_base_ = ['../office31.py']
model = dict(backbone=dict(gated_stages=[]))
published = {
    'amazon->webcam': 93.3,
    'dslr->webcam': 97.9,
    'webcam->dslr': 100.0,
    'amazon->dslr': 91.8,
    'dslr->amazon': 72.2,
    'webcam->amazon': 69.9,
}
