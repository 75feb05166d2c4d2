_base_ = ['./domainnet.py']
task = dict(target='painting')
