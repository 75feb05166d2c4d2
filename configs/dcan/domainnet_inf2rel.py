_base_ = ['./domainnet.py']
task = dict(sources=['infograph'], target='real')
