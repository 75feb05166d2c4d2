model = dict(losses=dict(adversarial=dict(type='ConditionalAdversarial')))
