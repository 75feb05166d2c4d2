"""ADNT on Office-31 in minutes on a CPU. Tuned on ->amazon."""

_base_ = ['./office31.py', '../_base_/schedules/adnt_fast.py']
faster_recipe = None
