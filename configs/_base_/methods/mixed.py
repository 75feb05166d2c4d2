"""MCC on a cosine classifier, behind DCAN's correction of the target's features."""

_base_ = ['./mcc.py']

model = dict(
    necks=dict(correction=dict(type='FeatureCorrection')),
    head=dict(type='BottleneckHead', relu=False, temperature=0.1),
    losses=dict(confusion=dict(weight=4.0, ramp=0.5)),
)
