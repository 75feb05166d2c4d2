"""Methods of every kind really adapt, with a backbone that trains, on the demo's real digits."""

import pytest
from helpers import train
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

from mmda.apis.train import configure
from mmda.config import merge
from mmda.models import Backbone
from mmda.models.layers import DomainGate
from mmda.registry import MODELS

SEED, SIDE, STEPS, MARGIN = 0, 8, 300, 4
PLAIN = '_base_/models/resnet50.py'
DOMAINS = dict(plain=(0, 0), leaning=(0, -10), tilted=(1, 25))
SMALL = dict(
    task=dict(dataset=dict(domains=list(DOMAINS)), target='tilted'),
    model=dict(backbone=dict(type='TwoConvolutions')),
    data=dict(image=dict(resize=SIDE, crop=SIDE), views=1, workers=0),
    optim_wrapper=dict(optimizer=dict(lr=3e-3, betas=[0.5, 0.99])),
    selection=dict(_delete_=True, probe=False),
    precision='float32',
    compile=False,
)
# Batch normalisation over both domains would adapt by itself. Without it, only the losses can.
LINEAR = dict(model=dict(head=dict(type='LinearHead', temperature=0.1)))
NORMALISING = dict(
    mfsan=(
        [PLAIN, '_base_/methods/mfsan.py'],
        dict(
            task=dict(sources=['plain', 'leaning']),
            model=dict(
                head=dict(hidden=64, relu=False, temperature=0.1), losses=dict(mmd=dict(weight=3.0))
            ),
        ),
        'MemberCrossEntropy',
    ),
    adnt=(
        ['_base_/models/adnt.py'],
        dict(
            # The memory and AR-CE of the short recipes, whose step count this is near.
            model=dict(
                necks=dict(cadm=dict(hidden=32), memory=dict(temperature=0.1)),
                losses=dict(arce=dict(weight=5)),
            ),
            phases=dict(pretrain=dict(train_cfg=dict(max_iters=100))),
        ),
        'SourceCrossEntropy',
    ),
)
LOSSES = dict(
    jan={},
    cdan=dict(adversarial=dict(hidden=64)),
    mcc=dict(confusion=dict(ramp=0.5)),
    atdoc=dict(neighbours=dict(weight=1.0)),
)


@MODELS.register_module()
class TwoConvolutions(Backbone):
    """All of it trains, from nothing. Its prefix is empty, so that the cache keeps the pixels."""

    out_channels = 128

    def __init__(self, num_domains, gated=False):
        super().__init__()
        self.nothing = nn.Identity()
        self.first, self.second = nn.Conv2d(3, 16, 3), nn.Conv2d(16, 32, 4, stride=2)
        self.gate = DomainGate(32, 8, num_domains) if gated else None

    def frozen_modules(self):
        return [self.nothing]

    def suffix(self, x, domain):
        x = self.second(self.first(x).relu())
        if self.gate:
            x = x * self.gate(x.mean((2, 3)), domain)[:, :, None, None]
        return x.relu().flatten(1)


def write_digits(root):
    """Half of the digits make two sources, and the other half the target."""
    digits = load_digits()
    for domain, (half, degrees) in DOMAINS.items():
        for n in range(half, len(digits.images), 2):
            image = Image.fromarray((digits.images[n] * 255 / 16).astype('uint8'))
            path = root / domain / str(digits.target[n]) / f'{n}.png'
            path.parent.mkdir(parents=True, exist_ok=True)
            image.rotate(degrees, Image.Resampling.BICUBIC).save(path)


@pytest.fixture(scope='module')
def accuracy(tmp_path_factory):
    """Return a function that trains the demo with other configs, and gives its last accuracy."""
    root = tmp_path_factory.mktemp('digits')
    write_digits(root / 'demo')

    def run(bases, *changes):
        folder = tmp_path_factory.mktemp('run')
        names = [bases[0], '_base_/demo.py', '_base_/default_runtime.py', *bases[1:]]
        (folder / 'recipe.py').write_text(f'_base_ = {[f"mmda::{name}" for name in names]}')
        cfg = configure(folder / 'recipe.py', root, max_iters=STEPS, seed=SEED)
        for change in (SMALL, *changes):
            cfg = merge(cfg, change)
        return train(cfg, folder / 'out')['accuracy']['last']

    return run


@pytest.fixture(scope='module')
def source_only(accuracy):
    return accuracy([PLAIN], LINEAR, dict(data=dict(domains='source')))


@pytest.mark.parametrize('method', LOSSES)
def test_a_single_source_method_adapts(method, accuracy, source_only):
    change = dict(model=dict(losses=LOSSES[method]))
    assert accuracy([PLAIN, f'_base_/methods/{method}.py'], LINEAR, change) > source_only + MARGIN


def test_dcan_adapts(accuracy, source_only):
    gated = dict(model=dict(backbone=dict(gated=True)))
    assert accuracy(['dcan/demo.py'], LINEAR, gated) > source_only + MARGIN


@pytest.mark.parametrize('method', NORMALISING)
def test_a_method_adapts_beyond_its_normalisation(method, accuracy, source_only):
    bases, change, supervised = NORMALISING[method]
    losses = dict(model=dict(losses=dict(_delete_=True, ce=dict(type=supervised))))
    unadapted = max(source_only, accuracy(bases, change, losses))
    assert accuracy(bases, change) > unadapted + MARGIN
