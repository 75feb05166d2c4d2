import runpy
import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import REPO, docs_files, read_csv, tiny, train

from mmda.apis import export as exporting
from mmda.apis import quantise
from mmda.cli import main
from mmda.errors import MmdaError


@pytest.fixture(scope='module')
def run(data_root, tmp_path_factory):
    options = dict(model=dict(backbone=dict(base_channels=16)))
    train(
        tiny('mmda::dcan/office31.py', data_root, 3, options), run := tmp_path_factory.mktemp('run')
    )
    return run


@pytest.fixture(scope='module')
def exported(run, tmp_path_factory):
    main(
        ['export', str(run), '--onnx', str(path := tmp_path_factory.mktemp('onnx') / 'model.onnx')]
    )
    return path


@pytest.fixture
def traced_once(exported, monkeypatch):
    """Tracing is the slow part, and gives the same graph every time."""
    import onnx_ir

    monkeypatch.setattr(exporting, '_trace', lambda *_: onnx_ir.load(exported))


def probabilities(path):
    images = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
    return onnxruntime.InferenceSession(path).run(None, {'images': images})[0]


def test_the_docs_service_answers_as_the_run_did(run, exported, monkeypatch):
    monkeypatch.chdir(exported.parent)
    monkeypatch.syspath_prepend(exported.parent)
    for name, code in docs_files('onnx.md').items():
        exported.with_name(name).write_text(code)
    client = runpy.run_path('service.py')['app'].test_client()
    del sys.modules['classify']
    for row in read_csv(run / 'predictions.csv'):
        with open(row['path'], 'rb') as file:
            answer = client.post('/predict', data=(photo := file.read())).json
        confidence = pytest.approx(float(row['confidence']), abs=1e-4)
        assert answer == dict(label=row['label'], confidence=confidence)
    for body, status in ((b'', 400), (b'text', 400), (photo[:200], 400), (bytes(21_000_000), 413)):
        assert client.post('/predict', data=body).status_code == status


def test_the_file_names_no_folder_or_domain(exported):
    assert not any(name.encode() in exported.read_bytes() for name in (str(REPO), 'webcam'))


def test_large_weights_go_beside_the_file(run, exported, traced_once, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, '_MOST_INLINE_BYTES', 1000)
    (data := tmp_path / 'big.onnx.data').write_text('mine')
    with pytest.raises(MmdaError, match='would overwrite'):
        exporting.export(run, tmp_path / 'big.onnx')
    data.unlink()
    for _ in range(2):
        exporting.export(run, tmp_path / 'big.onnx')
    assert sorted(path.name for path in tmp_path.iterdir()) == ['big.onnx', 'big.onnx.data']
    assert data.stat().st_size > 0.8 * exported.stat().st_size
    np.testing.assert_array_equal(probabilities(tmp_path / 'big.onnx'), probabilities(exported))


def test_another_programs_onnx_file_is_refused(run, exported, tmp_path):
    theirs = onnx.load(exported)
    del theirs.metadata_props[:]
    onnx.save(theirs, tmp_path / 'theirs.onnx')
    with pytest.raises(MmdaError, match='would overwrite'):
        exporting.export(run, tmp_path / 'theirs.onnx')


@pytest.mark.parametrize('moved', [False, True])
def test_int8_is_small_and_close(moved, run, exported, traced_once, tmp_path, capsys):
    model = shutil.copy(run / 'model.safetensors', tmp_path) if moved else run
    main(['export', str(model), '--onnx', str(small := tmp_path / 'small.onnx'), '--int8'])
    assert small.stat().st_size < 0.4 * exported.stat().st_size
    np.testing.assert_allclose(probabilities(small), probabilities(exported), atol=0.05)
    said = capsys.readouterr().out
    assert ('made-up' if moved else 'It has int8 arithmetic') in said
    assert all(one in onnx.load(small).metadata_props for one in onnx.load(exported).metadata_props)


def test_a_bad_int8_model_is_not_written(run, traced_once, tmp_path, monkeypatch):
    def spoil(source, result, *_):
        model = onnx.load(source)
        model.graph.node[-1].op_type = 'LogSoftmax'
        onnx.save(model, result)

    for name in ('_convolutions', '_weights_only'):
        monkeypatch.setattr(quantise, name, spoil)
    with pytest.raises(MmdaError, match='does not bear int8'):
        exporting.export(run, tmp_path / 'small.onnx', int8=True)
    assert not any(tmp_path.iterdir())


def test_agreement_longhand():
    first, second = np.array([[0.6, 0.4], [0.9, 0.1]]), np.array([[0.3, 0.7], [0.8, 0.2]])
    assert quantise.Agreement.between(first, second) == pytest.approx((0.5, (0.3 + 0.1) / 2))
    assert not quantise.Agreement.between(first, first * np.nan).good


@pytest.mark.parametrize(('spared', 'in_int8'), [(False, 2), (True, 1)])
def test_a_transformers_narrowing_layer_can_stay_in_float(spared, in_int8, tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> mlp (float[5, 32] x) => (float[5, 2] y) '
        '{ [widen] wide = MatMul(x, up) [narrow] z = MatMul(wide, down) '
        '[last] y = MatMul(z, head) }'
    )
    normal = np.random.default_rng(0).standard_normal
    shapes = (5, 32), (32, 128), (128, 32), (32, 2)
    x, up, down, head = (normal(shape, np.float32) for shape in shapes)
    named = (up, down, head), ('up', 'down', 'head')
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, *named, strict=True))
    onnx.save(model, tmp_path / 'float.onnx')
    quantise._products(tmp_path / 'float.onnx', small := tmp_path / 'small.onnx', spared)
    graph, exact = onnx.load(small).graph, x.astype(float) @ up @ down @ head
    assert [node.op_type for node in graph.node].count('MatMulInteger') == in_int8
    assert sum(len(tensor.raw_data) for tensor in graph.initializer) < 0.4 * 2 * up.nbytes
    (y,) = onnxruntime.InferenceSession(small).run(None, {'x': x})
    assert np.linalg.norm(y - exact) < 0.03 * np.linalg.norm(exact)
