_base_ = ['./domainnet.py']
task = dict(sources=['real'], target='infograph')
