import os

import pytest
import torch
from helpers import write_domains
from hypothesis import settings

settings.register_profile('quick', max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile('quick')

# Tiny models gain nothing from threads, and child processes would fight over the cores.
os.environ['OMP_NUM_THREADS'] = '1'
torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope='session')
def private_cache(tmp_path_factory):
    os.environ['MMDA_CACHE'] = str(tmp_path_factory.mktemp('cache'))
    os.environ.pop('MMDA_DATA', None)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope='session')
def data_root(tmp_path_factory):
    """A tiny Office-31: three domains of three classes."""
    root = tmp_path_factory.mktemp('data')
    write_domains(root / 'office31', ['amazon/images', 'dslr/images', 'webcam/images'])
    return root
