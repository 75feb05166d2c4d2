model = dict(losses=dict(disparity=dict(type='MarginDisparity', margin=4.0)))
