"""AFN on Office-31 in minutes on a CPU. Tuned on A->W."""

_base_ = ['./office31.py', '../_base_/schedules/fast.py']
model = dict(losses=dict(entropy=dict(ramp=0.5)))
