"""From files to batches: the cache, the workers, the sampler and the transforms."""

import multiprocessing
import os
import shutil
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import write_image
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms.v2.functional import ten_crop

from mmda.datasets import ImageFormat, ImageSet, TensorCache
from mmda.datasets.augmentation import Augmentation
from mmda.datasets.decoding import decode
from mmda.datasets.loading import PlainBatches, TrainingBatches
from mmda.datasets.sampler import DomainSampler
from mmda.datasets.views import Recall, Row, Viewer
from mmda.datasets.workers import Loader, worker_context
from mmda.engine.feeder import Feeder
from mmda.errors import MmdaError
from mmda.models import DomainAdaptor
from mmda.structures import UNLABELLED

FORMAT = ImageFormat([12, 20], [8, 16])
NO_CACHE = TensorCache(gigabytes=0)


def photos(folder, count):
    return ImageSet.of(
        'photos', [str(write_image(folder / f'{n}.png', seed=n)) for n in range(count)]
    )


def feeder(workers=0, **told):
    backbone = dict(type='GatedResNet', depth=18, base_channels=8, pretrained=None)
    model = DomainAdaptor(backbone, dict(type='LinearHead'), num_classes=2, num_domains=2)
    return Feeder(model, FORMAT, NO_CACHE, 1, None, workers, **told)


def training_batches(one, domains, steps=3, rows=8):
    plain = Augmentation(None, '')
    source = TrainingBatches(domains, one.viewer, plain, plain, None, 'target', 'all', 0)
    sampler = DomainSampler([*map(len, domains)], [rows, rows], range(steps), 0)
    return list(one.batches(source, sampler, 2))


def mean_colour(pixels):
    return pixels.float().mean((2, 3))


def test_the_cache_decodes_once_and_notices_a_changed_file(tmp_path, monkeypatch):
    path = write_image(tmp_path / 'a.bmp', (0, 0, 0))
    viewer, rows = Viewer(FORMAT, TensorCache(tmp_path / 'cache')), [Row(str(path))]
    first, status = viewer.load(rows).pixels, path.stat()
    with monkeypatch.context() as patch:
        patch.setattr(ImageFormat, 'decode', None)
        assert torch.equal(viewer.load(rows).pixels, first)
    write_image(path, (255, 255, 255))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert viewer.load(rows).pixels.float().mean() > 200


@pytest.mark.parametrize('change', [dict(fit='pad'), dict(levels=[0, 9]), dict(resize=20)])
def test_the_cache_tells_formats_apart(change, tmp_path):
    cache, rows = TensorCache(tmp_path / 'cache'), [Row(photos(tmp_path, 1).path(0))]
    viewer = Viewer(FORMAT, cache, prefix='a')
    viewer.inputs(viewer.load(rows), mean_colour)
    assert Viewer(FORMAT, cache, prefix='a').cached(rows[0])
    assert not Viewer(replace(FORMAT, **change), cache, prefix='a').cached(rows[0])


def test_the_cache_stays_within_its_bound(tmp_path):
    cache = TensorCache(tmp_path, gigabytes=0.005)
    for key in range(100):
        cache.put(str(key), torch.zeros(50_000))
    assert sum(path.stat().st_size for path in tmp_path.rglob('*.val')) <= 5e6
    assert cache.get('0') is None
    assert cache.get('99') is not None


@pytest.mark.skipif(os.name != 'posix', reason='needs file modes')
def test_the_cache_is_private_to_its_user(tmp_path, monkeypatch):
    (tmp_path / 'tensors').mkdir(0o755)
    TensorCache(tmp_path)
    assert (tmp_path / 'tensors').stat().st_mode & 0o777 == 0o700
    monkeypatch.setattr(os, 'getuid', lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(MmdaError, match='belongs to another user'):
        TensorCache(tmp_path)


def test_prediction_recalls_cached_features_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv('MMDA_CACHE', str(tmp_path / 'cache'))
    paths = [*map(photos(tmp_path, 33).path, range(33)), str(tmp_path / 'gone.png')]
    frames = [Image.new('L', (9, 9), grey) for grey in (0, 99)]
    frames[0].save(paths[1], save_all=True, append_images=frames[1:])
    (chunk,) = decode(paths, FORMAT, 64, 0, Recall(FORMAT, pytest.fail))
    assert not (tmp_path / 'cache').exists()

    viewer = Viewer(FORMAT, TensorCache(), prefix='a')
    viewer.inputs(viewer.load([Row(path) for path in paths[1:]]), mean_colour)
    (again,) = decode(paths, FORMAT, 64, 0, Recall(FORMAT, lambda: 'a'))
    assert torch.equal(torch.cat(again.pixels), chunk.pixels[0][:1])
    torch.testing.assert_close(
        torch.stack(again.features[1:-1]), mean_colour(torch.cat(chunk.pixels))[1:]
    )
    assert (again.errors, again.omitted) == (chunk.errors, chunk.omitted)
    assert 'frames' in again.omitted[1]
    assert viewer.cache.known_digest(paths[0]) is None
    assert not any(Recall(FORMAT, lambda: 'another model')(paths))


@pytest.mark.parametrize('shared_memory', [0, 2**40])
def test_workers_outlive_a_pass_and_need_no_shared_memory(shared_memory, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: SimpleNamespace(free=shared_memory))
    images, viewer = photos(tmp_path, 4), Viewer(FORMAT, NO_CACHE)
    batches = [[Row(images.path(n))] for n in range(4)]
    before, loader = set(multiprocessing.active_children()), Loader(viewer, 2)
    alive = []
    for order in (batches, batches[::-1]):
        for rows, views in zip(order, loader.load(order, 4), strict=True):
            assert torch.equal(views.pixels, viewer.load(rows).pixels)
            if os.path.isdir('/dev/shm') and not torch.cuda.is_available():
                assert views.pixels.is_shared() == bool(shared_memory)
        alive.append(set(multiprocessing.active_children()) - before)
    assert len(alive[0]) == 2
    assert alive[0] == alive[1]
    del loader
    assert not any(worker.is_alive() for worker in alive[0])


@pytest.mark.skipif(worker_context().get_start_method() != 'fork', reason='a local function')
def test_waiting_workers_let_their_process_end(tmp_path):
    batches, loader = [[Row(photos(tmp_path, 1).path(0))]] * 2, Loader(Viewer(FORMAT, NO_CACHE), 1)
    process = worker_context().Process(target=lambda: list(loader.load(batches, 2)))
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


def test_hundreds_of_empty_files_in_a_row_get_varied_stand_ins(tmp_path):
    good, unreadable = photos(tmp_path, 20), {}
    for path in (empty := [tmp_path / f'empty {n}.jpg' for n in range(300)]):
        path.touch()
    mixed = ImageSet.of('mixed', [*map(str, empty), *map(good.path, range(20))])
    here = training_batches(feeder(on_unreadable=unreadable.update), [good, mixed], steps=40)
    assert unreadable == dict.fromkeys(map(str, empty), 'an empty file')
    drawn = Counter(torch.cat([batch.index[batch.is_target] for batch in here]).tolist())
    assert drawn.keys() == set(range(300, 320))
    assert max(drawn.values()) < 3 * 16
    for one, other in zip(here, training_batches(feeder(1), [good, mixed], 40), strict=True):
        assert torch.equal(one.inputs, other.inputs)
        assert torch.equal(one.index[one.target], other.teacher_view.index)
    with pytest.raises(MmdaError, match="Cannot read the images of 'mixed'"):
        training_batches(feeder(), [good, mixed.take(np.arange(300))])


def test_labels_reach_training_batches_only(tmp_path):
    images = photos(tmp_path, 4)
    source = replace(images, labels=np.array([0, 1, 0, 1]))
    target = replace(images, labels=np.array([1, UNLABELLED, UNLABELLED, 0]))
    (batch,) = training_batches(one := feeder(), [source, target], steps=1, rows=4)
    assert batch.is_target.tolist() == [False] * 4 + [True] * 4
    assert batch.label[batch.target].tolist() == target.labels[batch.index[batch.target]].tolist()
    (plain,) = one.batches(PlainBatches(target, 1, one.viewer), [range(4)])
    assert (plain.label == UNLABELLED).all()


def test_ten_crops_are_torchvisions(tmp_path):
    images, one = photos(tmp_path, 2), feeder()
    (batch,) = one.batches(PlainBatches(images, 1, one.viewer, crops=10), [range(2)])
    assert batch.every(10).index.tolist() == [0, 1]
    expected = ten_crop(FORMAT.read(images.path(1)), FORMAT.size)
    assert sorted(batch.inputs[10:].tolist()) == sorted(crop.tolist() for crop in expected)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(0, 9), st.integers(1, 7))
def test_balanced_draws_are_even_and_resume_from_the_step(labels, start, rows):
    labels = np.array(labels)

    def steps(which, **shared):
        return list(DomainSampler([len(labels)], [rows], which, 0, balance=[labels], **shared))

    whole = steps(range(20))
    assert steps(range(start, 20)) == whole[start:]
    assert steps(range(10), rank=1, world_size=2) == whole[1::2]
    draws = [draw for step in whole for draw in step]
    assert len(set(draws)) == len(draws)  # so that no two get the same augmentation
    counts = np.bincount([draw.image for draw in draws], minlength=len(labels))
    assert np.ptp([counts[labels == label].sum() for label in set(labels)]) <= 1
    assert all(np.ptp(counts[labels == label]) <= 1 for label in labels)


def test_transforms_nest():
    flip, invert = dict(type='RandomHorizontalFlip', p=1), dict(type='RandomInvert', p=1)
    inner = dict(type='Compose', transforms=dict(flip=flip, dropped=None))
    outer = dict(type='RandomApply', p=1, transforms=[inner, invert])
    pixels = torch.randint(256, (3, 4, 4), dtype=torch.uint8)
    assert torch.equal(Augmentation(dict(a=outer), 'data')(pixels), 255 - pixels.flip(2))
    with pytest.raises(MmdaError, match=r"data.a.transforms\[0\].*Did you mean 'RandomInvert'"):
        Augmentation(dict(a=dict(outer, transforms=[dict(type='RandomInvrt')])), 'data')
