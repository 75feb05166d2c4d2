"""Table 4: DCAN without Eq. 4 after the softmax."""

_base_ = ['../office31.py']
model = dict(losses=dict(output_subset=None))
published = {
    'amazon->webcam': 93.8,
    'dslr->webcam': 97.1,
    'webcam->dslr': 100.0,
    'amazon->dslr': 91.8,
    'dslr->amazon': 75.4,
    'webcam->amazon': 73.4,
}
