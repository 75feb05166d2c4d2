model = dict(
    teacher=dict(rate=0.01),
    losses=dict(consistency=dict(type='TeacherConsistency', weight=10.0, threshold=0.9)),
)
