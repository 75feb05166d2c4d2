model = dict(losses=dict(confusion=dict(type='MinimumClassConfusion', temperature=2.5)))
