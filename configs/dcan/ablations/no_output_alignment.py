"""Table 4: DCAN without Eqs. 3 and 4 after the softmax."""

_base_ = ['../office31.py']
model = dict(losses=dict(output_mmd=None, output_subset=None))
published = {
    'amazon->webcam': 93.2,
    'dslr->webcam': 97.4,
    'webcam->dslr': 100.0,
    'amazon->dslr': 94.4,
    'dslr->amazon': 71.5,
    'webcam->amazon': 70.0,
}
