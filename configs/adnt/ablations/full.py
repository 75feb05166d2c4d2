"""Table 5: CADM, the centre loss and AR-CE."""

_base_ = ['../office_home.py']
