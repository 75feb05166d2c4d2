_base_ = ['./domainnet.py']
task = dict(sources=['sketch'], target='real')
