_base_ = ['./domainnet.py']
task = dict(sources=['quickdraw'], target='infograph')
