"""Every shipped config builds, and every method goes from training to deployment."""

import shutil

import numpy as np
import onnxruntime
import pytest
from helpers import assert_same_run, read_csv, tiny, train, write_domains

import mmda
from mmda.apis.catalogue import components, configs, methods
from mmda.apis.export import export
from mmda.config import load_config, phase_configs
from mmda.datasets import ImageFormat
from mmda.models import Loss
from mmda.registry import MODELS

NO_SELECTION = dict(selection=dict(_delete_=True))


def recipe_of(name):
    """What a config trains, apart from the task that it names."""
    cfg = load_config(name)
    return repr({key: cfg[key] for key in cfg if key not in ('task', 'published', 'faster_recipe')})


RECIPES = list({recipe_of(name): name for name in configs()}.values())


@pytest.fixture(scope='module')
def folders(tmp_path_factory):
    root = write_domains(tmp_path_factory.mktemp('folders'), ['a', 'b', 'c'], count=3)
    return dict(sources=[str(root / 'a'), str(root / 'b')], target=str(root / 'c'))


def test_every_config_names_domains_of_its_data_set():
    for name in configs():
        task = load_config(name).get('task', {})
        named = {*(task.get('sources') or ()), task.get('target')}
        assert 'dataset' not in task or named <= set(task['dataset']['domains']), name


def test_every_registered_loss_is_in_a_recipe():
    used = {
        loss['type']
        for name in RECIPES
        for phase in phase_configs(load_config(name)).values()
        for loss in filter(None, phase['model']['losses'].values())
    }
    shipped = {
        n
        for n, part in MODELS.module_dict.items()
        if part.__module__.startswith('mmda.') and issubclass(part, Loss)
    }
    assert shipped == used
    assert all(components().values())


@pytest.mark.parametrize('name', RECIPES)
def test_every_recipe_takes_a_step(name, folders, tmp_path):
    results = train(tiny(name, None, 1, NO_SELECTION, **folders), tmp_path)
    assert results['train_images'] > 0
    assert np.isfinite(results['curves'][-1]['values']['loss'])


@pytest.mark.parametrize('method', methods())
def test_every_method_trains_resumes_predicts_and_exports(method, folders, tmp_path):
    name = 'mmda::adapt/default.py' if method == 'adapt' else f'mmda::{method}/office31_fast.py'
    every_step = dict(default_hooks=dict(checkpoint=dict(interval=1, max_keep_ckpts=-1)))
    cfg = tiny(name, None, 2, NO_SELECTION | every_step, **folders)
    whole, broken = tmp_path / 'whole', tmp_path / 'broken'
    last = train(cfg, whole)['evaluations'][-1]['step']

    broken.mkdir()
    shutil.copy(whole / f'iter_{last - 1}.pth', broken)
    assert train(cfg, broken, resume=True)['resumed_from_step'] == last - 1
    assert_same_run(whole, broken)

    written = read_csv(whole / 'predictions.csv')
    predicted = mmda.load(whole, precision='float32').predict([row['path'] for row in written])
    assert [p.label for p in predicted] == [row['label'] for row in written]

    export(whole, tmp_path / 'model.onnx')
    image = ImageFormat(36, 32, cfg['data']['image'].get('interpolation', 'bilinear'))
    pixels = np.stack([image.centre_crop(image.read(p.path)).permute(1, 2, 0) for p in predicted])
    (chances,) = onnxruntime.InferenceSession(tmp_path / 'model.onnx').run(None, {'images': pixels})
    np.testing.assert_allclose(chances.max(1), [p.confidence for p in predicted], atol=0.02)
