import json
import shutil

import pytest
import safetensors.torch
import torch
from helpers import (
    CLASSES,
    TINY_RESNET,
    assert_same_run,
    checkpoint,
    command,
    docs_files,
    read_csv,
    tiny,
    train,
)
from mmengine.hooks import Hook
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmda import console, hardware
from mmda.apis import test as scoring
from mmda.apis.report import report
from mmda.config import merge, override
from mmda.errors import MmdaError
from mmda.models import Loss
from mmda.models.backbones import GatedResNet
from mmda.registry import HOOKS, MODELS

DCAN, FAST, ADNT = (
    f'mmda::{name}.py' for name in ('dcan/office31_a2w', 'dcan/office31_fast', 'adnt/office31')
)


@MODELS.register_module(force=True)
class BreaksHalfway(Loss):
    """Turns to NaN."""

    def forward(self, batch, logits):
        return logits.sum() * (0 if batch.progress < 0.5 else torch.nan)


@HOOKS.register_module(force=True)
class ChecksEvaluation(Hook):
    """Asserts that evaluating changes nothing, and that no target label is in a batch."""

    def before_val_epoch(self, runner):
        self.before = {name: value.clone() for name, value in runner.model.state_dict().items()}

    def after_val_epoch(self, runner, metrics):
        torch.testing.assert_close(dict(runner.model.state_dict()), self.before, rtol=0, atol=0)
        assert runner.model.training
        runner.record.evaluations[-1]['checked'] = 'accuracy' not in metrics

    def before_train_iter(self, runner, batch_idx, data_batch):
        assert (data_batch.label[data_batch.target] == -1).all()


@pytest.fixture(scope='module')
def weights(tmp_path_factory):
    state = GatedResNet(**TINY_RESNET, gated_stages=[]).state_dict()
    path = tmp_path_factory.mktemp('weights') / 'tiny.safetensors'
    safetensors.torch.save_file({k: v.contiguous() for k, v in state.items()}, path)
    return dict(model=dict(backbone=dict(pretrained=str(path))))


def test_a_run_leaves_its_folder(data_root, weights, tmp_path, capsys):
    results = train(tiny(DCAN, data_root, 3, weights), tmp_path)
    assert {path.name for path in tmp_path.glob('[!.]*')} >= {
        'config.py',
        'train.log',
        'iter_3.pth',
        'model.safetensors',
        'predictions.csv',
        'results.json',
    }
    assert json.loads((tmp_path / 'results.json').read_text()) == results
    assert (results['resumed_from_step'], results['train_images']) == (0, 24)
    assert results['train_images_per_second'] > 0
    accuracy = results['accuracy']
    assert accuracy['oracle'] == max(accuracy['last'], accuracy['source_only'])
    rows = read_csv(tmp_path / 'predictions.csv')
    right = sum(row['path'].split('/')[-2] == row['label'] for row in rows)
    assert accuracy['selected'] == pytest.approx(100 * right / 18)
    for model, figure in (('iter_3.pth', 'last'), ('model.safetensors', 'selected')):
        assert (
            scoring.test(
                DCAN, tmp_path / model, data_root=data_root, cfg_options=dict(precision='float32')
            )['accuracy']
            == accuracy[figure]
        )
    assert ('office31_fast.py' in capsys.readouterr().out) == (not torch.cuda.is_available())


@pytest.mark.parametrize('config', [DCAN, ADNT])
def test_shuffling_the_targets_labels_changes_no_weight(config, data_root, weights, tmp_path):
    shuffled = shutil.copytree(data_root, tmp_path / 'shuffled')
    home = shuffled / 'office31/webcam/images'
    for n, path in enumerate(sorted(home.glob('*/*'), reverse=True)):
        path.rename(home / CLASSES[n % 3] / f'renamed{n}.png')
    options = weights | dict(train_cfg=dict(val_interval=1))
    for root, name in ((data_root, 'a'), (shuffled, 'b')):
        train(tiny(config, root, 3, options, target='webcam'), tmp_path / name)
    assert_same_run(tmp_path / 'a', tmp_path / 'b')


@pytest.mark.parametrize('config', [DCAN, FAST])
def test_only_the_seed_decides_the_weights(config, data_root, tmp_path):
    cfg = tiny(config, data_root, 3, dict(cache=dict(folder=str(tmp_path / 'cache'))))
    train(cfg, tmp_path / 'cold')
    train(override(cfg, 'data.workers', 2), tmp_path / 'warm')
    assert_same_run(tmp_path / 'cold', tmp_path / 'warm')
    train(override(cfg, 'randomness.seed', 1), tmp_path / 'other')
    with pytest.raises(AssertionError):
        assert_same_run(tmp_path / 'cold', tmp_path / 'other')


def test_the_cache_changes_no_more_than_rounding(data_root, tmp_path):
    cfg = tiny(FAST, data_root, 1, dict(precision='float32'))
    cached = train(cfg, tmp_path / 'cached')['curves']
    plain = train(override(cfg, 'cache.gigabytes', 0), tmp_path / 'plain')['curves']
    assert cached[-1]['values']['loss'] == pytest.approx(plain[-1]['values']['loss'], rel=0.01)


@pytest.mark.parametrize('config', [DCAN, FAST])
def test_bfloat16_agrees_with_float32(config, data_root, tmp_path):
    first = [
        train(tiny(config, data_root, 1, dict(precision=name)), tmp_path / name)['curves'][0]
        for name in ('float32', 'bfloat16')
    ]
    assert first[0]['values']['loss'] == pytest.approx(first[1]['values']['loss'], rel=0.05)


def test_compiling_is_decided_once(data_root, tmp_path, monkeypatch):
    cfg = tiny(DCAN, data_root)
    train(cfg, tmp_path)
    (tmp_path / 'results.json').unlink()
    monkeypatch.setattr(hardware, 'compiling_pays', lambda *_: True)
    assert train(cfg, tmp_path, resume=True)['provenance']['compiled'] is False


def test_accumulating_equals_a_larger_batch(data_root, tmp_path):
    cfg = tiny('mmda::source_only/office31.py', data_root, 2, dict(precision='float32'))
    train(cfg, tmp_path / 'whole')
    halves = dict(data=dict(batch_size=2), optim_wrapper=dict(accumulative_counts=2))
    train(merge(cfg, halves), tmp_path / 'halves')
    states = (checkpoint(tmp_path / name)['optimizer']['state'] for name in ('whole', 'halves'))
    torch.testing.assert_close(*states, rtol=1e-3, atol=1e-4)


def test_adnt_gets_its_hooks_and_exports_its_state(data_root, tmp_path):
    options = dict(
        custom_hooks=[dict(type='ChecksEvaluation')],
        data=dict(batch_size=20),
        selection=dict(by=None),
    )
    results = train(tiny('mmda::adnt/office31_gated.py', data_root, 2, options), tmp_path)
    assert [entry['checked'] for entry in results['evaluations']] == [True, True]
    assert 'pseudo_label_accuracy' in results['evaluations'][-1]
    log = (tmp_path / 'train.log').read_text()
    assert all(
        words in log for words in ('attention_spread', 'class histogram', 'pseudo_label_acc')
    )
    stored = safetensors.torch.load_file(tmp_path / 'model.safetensors')
    assert stored['necks.cadm.style.value'].abs().sum(1).min() > 0
    assert stored['necks.memory.memory.known'].all()
    assert len(stored['backbone.gates.layer1.0.reduce_bias']) == 3


@pytest.mark.parametrize(('method', 'sources'), [('adnt', None), ('shot', [])])
def test_a_source_model_takes_the_place_of_pretraining(method, sources, data_root, tmp_path):
    cfg = tiny(f'mmda::{method}/office31.py', data_root, 2, target='webcam')
    first = train(cfg, tmp_path / 'first')
    start = dict(load_from=str(tmp_path / 'first/iter_2.pth'), task=dict(sources=sources))
    second = train(merge(cfg, start), tmp_path / 'second')
    assert [entry['step'] for entry in second['evaluations']] == [0, 2]
    assert (
        second['evaluations'][0]['validators']['information']
        == first['evaluations'][0]['validators']['information']
    )


def test_a_bad_file_is_named_and_counted(data_root, tmp_path, capsys):
    root = shutil.copytree(data_root, tmp_path / 'data')
    for domain in ('amazon', 'webcam'):
        (root / f'office31/{domain}/images/mug/bad.jpg').write_text('no image')
    results = train(tiny(DCAN, root, 5), tmp_path / 'run')
    assert results['unreadable_images'] == 2
    assert capsys.readouterr().out.count('cannot read') == 2
    assert len(read_csv(tmp_path / 'run/predictions.csv')) == 18


def test_a_non_finite_loss_stops_and_keeps_the_last_good_checkpoint(data_root, tmp_path):
    options = dict(
        model=dict(losses=dict(mine=dict(type='BreaksHalfway'))),
        default_hooks=dict(checkpoint=dict(interval=1)),
    )
    with pytest.raises(MmdaError, match=r'step 3: mine is not finite.*iter_2\.pth'):
        train(tiny(DCAN, data_root, 4, options), tmp_path)
    assert all(value.isfinite().all() for value in checkpoint(tmp_path)['state_dict'].values())


@pytest.mark.parametrize(
    ('key', 'value', 'message'),
    [
        ('model.backbone.type', 'GatedResnet', "Did you mean 'GatedResNet'"),
        ('model.backbone.dept', 18, "Did you mean 'depth'"),
        ('model.losses.entropy.wieght', 1, "Did you mean 'weight'"),
        ('model.necks.feature_correction', None, "reads 'corrected_features', which no part"),
        ('data.batchsize', 2, "Did you mean 'batch_size'"),
        ('data.domains', 'source', 'needs target rows'),
        ('data.augment.flip.type', 'RandomHorizontalFlop', "Did you mean 'RandomHorizontalFlip'"),
        ('train_cfg.max_iter', 2, "Did you mean 'max_iters'"),
        ('optim_wrapper.optimizer.lrr', 2, "Did you mean 'lr'"),
        ('optim_wrapper.paramwise_cfg.custom_keys.haed.lr_mult', 2, "Did you mean 'head'"),
        ('default_hooks.checkpoint.intervall', 2, "Did you mean 'interval'"),
        ('selection.by', 'cluster', "Did you mean 'clusters'"),
        ('precision', 'float3', "Did you mean 'float32'"),
    ],
)
def test_a_slip_is_named_before_training(key, value, message, data_root, tmp_path):
    with pytest.raises(MmdaError, match=message):
        train(override(tiny(DCAN, data_root), key, value), tmp_path)
    assert not list(tmp_path.glob('*.pth'))


def test_tensorboard_is_one_line(data_root, tmp_path):
    line = dict(visualizer=dict(vis_backends=[dict(type='TensorboardVisBackend')]))
    results = train(tiny(DCAN, data_root, 2, line), tmp_path)
    (event,) = EventAccumulator(str(tmp_path / 'vis_data')).Reload().Scalars('train/loss')
    assert event.value == pytest.approx(results['curves'][0]['values']['loss'])


def test_the_docs_own_loss_trains_from_outside_the_checkout(data_root, tmp_path):
    (project := tmp_path / 'project').mkdir()
    for name, code in docs_files('components.md').items():
        (project / name).write_text(code)
    small = [f'model.backbone.{key}={value}' for key, value in TINY_RESNET.items()]
    small += ['data.batch_size=2', 'data.image.crop=32']
    done = command(
        *('train', 'project/my_config.py', '--data-root', data_root, '--work-dir', 'run'),
        *('--max-iters', 1, '--cfg-options', *small),
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) < 10
    logged = json.loads((tmp_path / 'run/results.json').read_text())['curves'][0]['values']
    assert 'mine' in logged
    assert 'entropy' not in logged


def test_the_docs_own_method_has_state_a_logged_value_and_figures(data_root, tmp_path):
    files = docs_files('new_method.md')
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    results = train(tiny(tmp_path / 'balance_config.py', data_root), tmp_path / 'run')
    state = checkpoint(tmp_path / 'run')['state_dict']
    assert state['losses.balance.counts'].sum() == 3 + 2 * 2 * 4
    charts = {chart['title']: chart['values'] for chart in results['charts']}
    assert list(charts['Wins'].values()) == state['losses.balance.counts'].tolist()
    logged = results['curves'][-1]['values']['imbalance']
    assert charts['The largest class over the mean']['imbalance'][-1] == [4, logged]
    assert 'The largest class over the mean' in report([tmp_path / 'run']).read_text()


def test_one_row_a_domain_is_refused_with_batch_normalisation(data_root, tmp_path):
    with pytest.raises(MmdaError, match='at least 2'):
        train(tiny(ADNT, data_root, 1, dict(data=dict(batch_size=1))), tmp_path)


@pytest.mark.parametrize('fixed', [True, False])
def test_fixed_statistics_are_measured_once(fixed, data_root, tmp_path):
    means = []
    for steps in (1, 3):
        cfg = tiny('mmda::adnt/office31_fast.py', data_root, steps)
        train(override(cfg, 'model.necks.norm.fixed', fixed), tmp_path / str(steps))
        means.append(checkpoint(tmp_path / str(steps))['state_dict']['necks.norm.norm.means'])
    assert means[0].any() and torch.equal(*means) == fixed


def test_the_bars_time_left_leaves_out_the_first_step(data_root, tmp_path, monkeypatch):
    bars, progress = [], console.progress
    monkeypatch.setattr(console, 'progress', lambda **o: bars.append(progress(**o)) or bars[-1])
    train(tiny(DCAN, data_root, 3), tmp_path)
    last = [bar for bar in bars if bar.unit == 'step'][-1]
    assert (last.initial, last.n, last.total) == (1, 3, 3)
