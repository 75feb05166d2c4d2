model = dict(
    losses=dict(
        adversarial=dict(type='DomainAdversarial'),
        spectral=dict(type='BatchSpectralPenalty', weight=1e-4),
    )
)
