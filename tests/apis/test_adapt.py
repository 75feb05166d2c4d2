import json
import shutil

import pytest
from helpers import CLASSES, assert_same_run, read_csv, write_domains, write_image

import mmda
from mmda.apis.recipes import with_backbone
from mmda.cli import main
from mmda.config import load_config, phase_configs
from mmda.errors import MmdaError

SMALL = {
    'model.backbone.pretrained': None,
    'data.image.resize': 32,
    'data.image.crop': 32,
    'data.batch_size': 8,
}
FLAGS = [
    '--backbone',
    'test_vit',
    '--max-iters',
    '4',
    '--cfg-options',
    *(f'{k}={v}' for k, v in SMALL.items()),
]


def adapt(root, out, source='source', target='target', **options):
    options = dict(backbone='test_vit', max_iters=4, cfg_options=SMALL) | options
    return mmda.adapt(root / source, root / target, out, **options)


@pytest.fixture
def root(tmp_path):
    return write_domains(tmp_path / 'images', ['source', 'target'], count=20)


def test_one_command_goes_from_folders_to_a_model_that_train_repeats(root, tmp_path, capsys):
    (root / 'target/notes.txt').write_text('x')
    (root / 'source/mug/broken.jpg').write_text('x')
    out = tmp_path / 'out'
    main(
        [
            'adapt',
            '--source',
            str(root / 'source'),
            '--target',
            str(root / 'target'),
            '--out',
            str(out),
            *FLAGS,
        ]
    )
    printed = capsys.readouterr().out
    for words in (
        'back_pack',
        '60 unlabelled',
        'notes.txt: not an image',
        'broken.jpg',
        'Expected time',
        'Kept',
    ):
        assert words in printed
    results = json.loads((out / 'results.json').read_text())
    assert set(results['accuracy'].values()) == {None}
    assert 'source_accuracy' in results['evaluations'][0]['validators']
    assert len(read_csv(out / 'predictions.csv')) == 60
    assert 'accuracy is unknown' in (out / 'report.html').read_text('utf-8')
    mmda.train(out / 'config.py', work_dir=tmp_path / 'again')
    assert_same_run(out, tmp_path / 'again')


def test_labelled_target_images_only_score(root, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr('mmda.apis.adapt.report', lambda *_: 1 / 0)
    rows = [f'source/{name}/{n}.png,{name}' for name in CLASSES for n in range(20)]
    (root / 'labels.csv').write_text('\n'.join(['path,label', *sorted(rows)]))
    adapt(root, tmp_path / 'blind')
    results = adapt(root, tmp_path / 'scored', 'labels.csv', test=root / 'target')
    assert results['accuracy']['oracle'] >= results['accuracy']['selected'] >= 0
    assert_same_run(tmp_path / 'blind', tmp_path / 'scored')
    assert 'no report' in capsys.readouterr().out


@pytest.mark.parametrize(
    ('method', 'backbone'),
    [('dcan', 'test_convnext'), ('adnt', 'test_vit'), ('shot', 'resnet18_8xb32_in1k')],
)
def test_any_method_takes_any_backbone(method, backbone, root, tmp_path, monkeypatch):
    monkeypatch.setattr('mmda.apis.adapt.report', lambda *_: None)
    assert adapt(root, tmp_path, method=method, backbone=backbone, max_iters=1)['train_images'] > 0


def test_a_resnet_keeps_its_gates_and_thorough_fine_tunes():
    cfg = with_backbone(load_config('mmda::dcan/office31_fast.py'), 'resnet18.a1_in1k', None)
    assert (cfg['model']['backbone']['depth'], cfg['model']['backbone']['gated_stages']) == (
        18,
        [4],
    )
    phases = phase_configs(with_backbone(load_config('mmda::adapt/thorough.py'), 'test_vit', None))
    assert [phase['model']['backbone']['frozen'] for phase in phases.values()] == [
        True,
        True,
        False,
    ]


def test_bad_input_is_explained_before_training(root, tmp_path):
    (root / 'empty').mkdir()
    write_domains(root, ['one_class'], ['mug'])
    write_domains(root, ['other'], ['mug', 'cup'])
    write_image(shutil.copytree(root / 'source', root / 'scarce') / 'pen/0.png')
    cases = {
        'holds no images': dict(target='empty'),
        'has one class': dict(source='one_class'),
        "'pen' has only one image": dict(source='scarce'),
        'has no labels': dict(source='source/mug'),
        'no folder or list file': dict(source='absent'),
        "Did you mean 'dcan'": dict(method='dcn'),
        "Did you mean 'resnet50'": dict(backbone='resnet5O'),
    }
    for message, options in cases.items():
        with pytest.raises(MmdaError, match=message):
            adapt(root, tmp_path / 'out', **options)
    with pytest.raises(MmdaError, match="Only in 'other': cup"):
        mmda.adapt([root / 'source', root / 'other'], root / 'target', tmp_path / 'out')
    with pytest.raises(MmdaError, match='lies inside'):
        adapt(root, root / 'target/out')
    assert not list((tmp_path / 'out').glob('*.pth'))
