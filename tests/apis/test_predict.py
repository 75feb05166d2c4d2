import itertools
import json
import shutil
import sys

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
from helpers import CLASSES, REPO, command, docs_files, read_csv, tiny, train, write_image
from PIL import Image

import mmda
from mmda.cli import main
from mmda.errors import MmdaError


@pytest.fixture(scope='module')
def run(data_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp('run')
    options = dict(precision='float32', optim_wrapper=dict(optimizer=dict(lr=0.003)))
    train(tiny('mmda::dcan/office31.py', data_root, 3, options), folder)
    return folder


@pytest.fixture(scope='module')
def model(run):
    return mmda.load(run, precision='float32')


def rewritten(run, path, change):
    with safetensors.safe_open(run / 'model.safetensors', 'pt') as file:
        header = json.loads(file.metadata()['mmda'])
    change(header)
    weights = safetensors.torch.load_file(run / 'model.safetensors')
    safetensors.torch.save_file(weights, path, {'mmda': json.dumps(header)})
    return path


def test_every_form_of_an_image_gives_the_same_prediction(model, data_root):
    path = data_root / 'office31/webcam/images/mug/0.png'
    image = Image.open(path)
    array = np.array(image)
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    forms = [
        path,
        str(path),
        image,
        array,
        array / 255,
        tensor,
        tensor / 255,
        array[None],
        tensor[None],
    ]
    predictions = model.predict(forms)
    assert len(predictions) == len(forms)
    assert [p.confidence for p in predictions] == pytest.approx(
        [predictions[0].confidence] * 9, abs=1e-5
    )
    with pytest.raises(MmdaError, match='the model normalises them'):
        model.predict(tensor / 128 - 1)


def test_top_k_features_and_domain(model, data_root):
    folder = data_root / 'office31/webcam'
    first = model.predict(folder, top_k=9, features=True)[0]
    assert sorted(name for name, _ in first.top) == list(CLASSES)
    assert sum(chance for _, chance in first.top) == pytest.approx(1)
    assert first.features.shape == (64,)
    assert model.predict(folder, domain='webcam')[0].confidence == first.confidence
    assert model.predict(folder, domain='amazon')[0].confidence != first.confidence
    with pytest.raises(MmdaError, match="Did you mean 'amazon'"):
        model.predict(folder, domain='amazn')


def test_prediction_streams(model):
    endless = itertools.repeat(np.zeros((8, 8, 3), np.uint8))
    assert next(model.stream(endless)).label in CLASSES


def test_the_run_the_command_and_the_docs_onnx_example_agree(run, data_root, tmp_path, monkeypatch):
    moved = shutil.copy(run / 'model.safetensors', tmp_path / 'moved.safetensors')
    images, out = data_root / 'office31/webcam', tmp_path / 'out.csv'
    done = command('predict', moved, images, '--out', out, '--precision', 'float32')
    assert done.returncode == 0, done.stderr
    rows, written = read_csv(out), read_csv(run / 'predictions.csv')
    assert list(rows[0]) == ['path', 'label', 'confidence']
    for row, other in zip(rows, written, strict=True):
        assert (row['path'], row['label']) == (other['path'], other['label'])
        assert float(row['confidence']) == pytest.approx(float(other['confidence']), abs=1e-4)

    monkeypatch.chdir(tmp_path)
    main(['export', str(moved), '--onnx', 'model.onnx'])
    assert str(REPO).encode() not in (tmp_path / 'model.onnx').read_bytes()
    example = {}
    exec(docs_files('deploy.md')['classify.py'], example)
    for row in rows:
        label, confidence = example['classify'](row['path'])
        assert (label, confidence) == (
            row['label'],
            pytest.approx(float(row['confidence']), abs=1e-4),
        )


def test_names_stay_text_and_bad_files_are_named(run, tmp_path, monkeypatch, capsys):
    path = rewritten(
        run,
        tmp_path / 'm.safetensors',
        lambda h: h['blueprint'].update(classes=['=1+1', '@a', '-b']),
    )
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / '=in/a, "b".png')
    (tmp_path / '=in/bad.png').write_text('x')
    main(['predict', str(path), '=in', '--out', 'out.csv', '--top-k', '2'])
    (row,) = read_csv('out.csv')
    assert row['path'] == '\'=in/a, "b".png'
    assert row['label'][0] == row['label_2'][0] == "'"
    assert 'bad.png' in capsys.readouterr().err


def test_a_bad_model_file_is_explained(run, tmp_path):
    path = tmp_path / 'model.safetensors'
    path.write_bytes((run / 'model.safetensors').read_bytes()[:-100])
    with pytest.raises(MmdaError, match='cut short'):
        mmda.load(path)
    with pytest.raises(MmdaError, match='Upgrade mmda'):
        mmda.load(rewritten(run, path, lambda header: header.update(format_version=99)))


def test_loading_imports_only_what_the_caller_names(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / 'own_head.py').write_text(
        'from mmda.models.heads import LinearHead\nfrom mmda.registry import MODELS\n'
        '@MODELS.register_module()\nclass OwnHead(LinearHead):\n    "Mine."\n'
    )
    nested = dict(type='mmpretrain.ResNet', depth=18, norm_cfg=dict(type='own_head.OwnHead'))
    for part, cfg in (
        ('backbone', nested),
        ('head', dict(type='own_head.OwnHead')),
        ('head', dict(type='OwnHead')),
    ):
        path = rewritten(
            run,
            tmp_path / 'm.safetensors',
            lambda h, p=part, c=cfg: h['blueprint']['model'].update({p: c}),
        )
        with pytest.raises(MmdaError, match='OwnHead'):
            mmda.load(path)
    assert 'own_head' not in sys.modules
    assert mmda.load(path, imports=['own_head']).classes == list(CLASSES)
