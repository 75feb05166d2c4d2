model = dict(losses=dict(coral=dict(type='CorrelationAlignment', weight=100.0, ramp=0.25)))
