"""Images of more than 8 bits, or of more than three bands, read as their 8-bit copies do."""

import io
import json
from dataclasses import asdict
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from helpers import docs_files, read_csv, tiny, train
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import mmda
from mmda.datasets import ImageFormat, ImageSet
from mmda.datasets.decoding import decode
from mmda.datasets.inputs import each_image
from mmda.errors import MmdaError

FORMAT = ImageFormat(32, 32)


def scene(low=0, high=255, colour=False):
    """Flat squares from `low` to `high`, in 8 bits."""
    squares = np.linspace(low, high, 64).round().reshape(8, 8).repeat(4, 0).repeat(4, 1)
    return (np.dstack([squares, squares.T, squares[::-1]]) if colour else squares).astype(np.uint8)


def spoilt(values, pixel):
    values[5, 9] = pixel
    return values


SENSORS = {
    '10 bits.png': lambda v: (v * 1023).round().astype('u2'),
    '12 bits.png': lambda v: (v * 4095).round().astype('u2'),
    '12 bits.pgm': lambda v: (v * 4095).round().astype('u2'),
    '12 bits.jp2': lambda v: (v * 4095).round().astype('u2'),
    '14 bits.tif': lambda v: (v * 16383).round().astype('>u2'),
    '16 bits.png': lambda v: (v * 65535).round().astype('u2'),
    '32 bits.tif': lambda v: (v * 4e9).astype('u4'),
    'hot pixel.png': lambda v: spoilt((v * 4095).round().astype('u2'), 65535),
    'thermal.tif': lambda v: (7000 + v * 1000).round().astype('u2'),
    'signed.tif': lambda v: (v * 4000 - 1000).round().astype('i2'),
    'celsius.tif': lambda v: (v * 80 - 10).astype('f4'),
    'kelvin.tif': lambda v: 290 + 25 * v,
    'fractions.tif': lambda v: spoilt(v.astype('f4'), 1.02),
    'faint.tif': lambda v: (v * 1e-4).astype('f4'),
    'gap.tif': lambda v: spoilt((v * 4095).astype('f4'), np.nan),
    'infinite.tif': lambda v: spoilt((v * 255).astype('f4'), np.inf),
}


def save(path, values):
    if path.suffix == '.tif':
        kind = 'rgb' if values.ndim == 3 else 'minisblack'
        tifffile.imwrite(path, values, photometric=kind, compression='lzw')
    elif path.suffix == '.pgm':
        head = f'P{3 + values.ndim} {values.shape[1]} {values.shape[0]} 65535\n'
        path.write_bytes(head.encode() + values.astype('>u2').tobytes())
    else:
        imagecodecs.imwrite(path, values)
    return str(path)


def domain(folder, sensor, scenes):
    folder.mkdir(exist_ok=True)
    paths = [save(folder / f'{n} {sensor}', SENSORS[sensor](s / 255)) for n, s in enumerate(scenes)]
    return ImageSet.of(folder.name, paths)


def assert_shows(pixels, expected):
    wrong = ((pixels.int() - FORMAT.resized(Image.fromarray(expected))).abs() > 1).any(0)
    assert wrong.sum() <= 1  # the spoilt pixel


def decoded(images, image=FORMAT):
    (chunk,) = decode(each_image(images, deep=bool(image.levels)), image, 100, 0)
    return torch.cat(chunk.pixels), chunk.omitted


@pytest.mark.parametrize('colour', [False, True])
@pytest.mark.parametrize('sensor', SENSORS)
def test_a_domain_keeps_each_images_brightness(sensor, colour, tmp_path):
    scenes = [scene(*ends, colour) for ends in ((0, 255), (0, 40), (100, 120), (200, 255))]
    images = domain(tmp_path, sensor, scenes)
    image = FORMAT.measured([images])
    assert_shows(FORMAT.read(images.path(0)), scenes[0])  # a full picture needs no domain
    for row, expected in enumerate(scenes):
        assert_shows(pixels := image.read(images.path(row)), expected)
        assert torch.equal(decoded(SENSORS[sensor](expected / 255), image)[0][0], pixels)


def test_each_domain_has_its_own_levels(tmp_path):
    sensors = ('16 bits.png', 'thermal.tif', '10 bits.png')
    domains = [domain(tmp_path / name, name, [scene(), scene(0, 60)]) for name in sensors]
    Image.fromarray(scene()).save(tmp_path / 'plain.png')
    plain = ImageSet.of('plain', [str(tmp_path / 'plain.png')])
    image = FORMAT.measured([plain, *domains])
    assert image.levels == [None, [0, 65535], [7000, 8000], [0, 1023]]
    for number, images in enumerate(domains, 1):
        assert_shows(image.of_domain(number).read(images.path(1)), scene(0, 60))
    assert_shows(image.read(plain.path(0)), scene())
    assert FORMAT.measured([plain]) == FORMAT
    assert ImageFormat(32, 32, levels=[5, 9]).measured(domains).of_domain(1).levels == (5, 9)


def test_a_target_without_the_hot_class_stays_cold(tmp_path):
    source = domain(tmp_path / 'source', 'thermal.tif', [scene(0, 80), scene(170, 255)])
    target = domain(tmp_path / 'target', 'thermal.tif', [scene(5, 70)])
    assert_shows(FORMAT.measured([source, target]).read(target.path(0)), scene(5, 70))


@pytest.mark.parametrize(('sensor', 'rare'), [('thermal.tif', 1), ('12 bits.png', 2)])
def test_a_rare_bright_class_sets_the_levels_too(sensor, rare, tmp_path):
    images = domain(tmp_path, sensor, [scene(0, 9)] * 18 + [scene(240, 255)] * rare)
    assert_shows(FORMAT.measured([images]).read(images.path(18)), scene(240, 255))


@pytest.mark.parametrize('odd', ['16 bits.png', 'fractions.tif'])
def test_an_image_on_another_scale_neither_sets_nor_takes_the_domains(odd, tmp_path):
    usual, other = domain(tmp_path, '10 bits.png', [scene()] * 9), domain(tmp_path, odd, [scene()])
    image = FORMAT.measured([ImageSet.of('mixed', [*map(usual.path, range(9)), other.path(0)])])
    assert image.levels == [[0, 1023]]
    assert_shows(image.read(other.path(0)), scene())


def test_a_region_without_data_does_not_flatten_the_rest(tmp_path):
    heights, expected = 200 + scene() * np.float32(0.25), scene()
    heights[12:20], expected[12:20] = -9999, 0
    assert_shows(FORMAT.read(save(tmp_path / 'map.tif', heights)), expected)


@pytest.mark.filterwarnings('error')
@given(st.data(), st.sampled_from(['u2', 'i2', 'i8', 'f2', 'f4', 'f8']), st.integers(1, 5))
def test_any_values_keep_their_order(data, kind, rows):
    values = data.draw(arrays(kind, (rows, 6)))
    pixels = decoded(values, ImageFormat([rows, 6], [rows, 6]))[0][0, 0].numpy()
    known = ~np.isnan(values)
    assert (np.diff(pixels[known][values[known].argsort()].astype(int)) >= 0).all()


@pytest.mark.parametrize('planar', [False, True])
@pytest.mark.parametrize(
    ('bands', 'gain', 'kind'), [(4, 1, 'u1'), (4, 257, 'u2'), (7, 1 / 255, 'f4')]
)
def test_further_bands_are_named_and_hide_nothing(bands, gain, kind, planar, tmp_path):
    values = np.dstack([scene(colour=True), *[scene(0, 90)] * (bands - 3)]).astype(kind) * gain
    tifffile.imwrite(
        path := tmp_path / 'bands.tif',
        values.transpose(2, 0, 1) if planar else values,
        photometric='rgb',
        planarconfig='separate' if planar else 'contig',
        extrasamples=['unspecified'] * (bands - 3),
    )
    forms = [path, values] if kind == 'u2' else [path]
    for pixels, omitted in zip(*decoded(forms), strict=True):
        assert_shows(pixels, scene(colour=True))
        assert omitted == f'only 3 of its {bands} bands are used'


def test_deep_transparency_lies_over_white(tmp_path):
    values = np.dstack([scene(colour=True), np.full((32, 32), 255)]).astype('u2') * 257
    expected = scene(colour=True)
    values[:8, :, 3], expected[:8] = 0, 255
    tifffile.imwrite(tmp_path / 'a.tif', values, photometric='rgb', extrasamples=['unassalpha'])
    for pixels in decoded([tmp_path / 'a.tif', save(tmp_path / 'a.png', values), values])[0]:
        assert_shows(pixels, expected)


def test_a_deep_tiff_is_turned_and_inverted_as_its_tags_say(tmp_path):
    values = np.rot90(255 - scene()).astype('u2') * 257
    turned = [(274, 'H', 1, 6)]
    tifffile.imwrite(tmp_path / 'a.tif', values, photometric='miniswhite', extratags=turned)
    assert_shows(FORMAT.read(str(tmp_path / 'a.tif')), scene())


def test_further_pages_and_frames_are_named(tmp_path):
    first, *others = (Image.fromarray(scene(low)) for low in (0, 50, 100))
    for name in ('a.gif', 'a.png', 'a.tif'):
        first.save(tmp_path / name, save_all=True, append_images=others)
    stack = np.stack([first, *others]).astype('u2') * 257
    tifffile.imwrite(tmp_path / 'b.tif', stack, photometric='minisblack')
    first.save(tmp_path / 'c.png')
    pixels, omitted = decoded(tmp_path)
    parts = ('frames', 'frames', 'pages', 'pages')
    assert omitted == [*(f'only the first of its 3 {part} is used' for part in parts), '']
    for one in pixels:
        assert_shows(one, scene())


def test_a_dull_array_is_taken_at_its_word():
    dull = scene(2, 9, colour=True)
    for pixels in decoded([dull, dull / 255, dull.astype(int), torch.tensor(dull / 255)])[0]:
        assert_shows(pixels, dull)


def test_bytes_and_open_files_are_images(tmp_path):
    Image.fromarray(scene()).save(written := io.BytesIO(), 'PNG')
    (path := tmp_path / 'a.png').write_bytes(contents := written.getvalue())
    with open(path, 'rb') as file:
        pixels, _ = decoded([contents, bytearray(contents), memoryview(contents), written, file])
    assert torch.equal(pixels, FORMAT.read(str(path)).expand(5, -1, -1, -1))
    with pytest.raises(MmdaError, match='must be open'):
        decoded(file)


@pytest.mark.parametrize(
    'value',
    [None, 3, {'image': 'a.png'}, [[1, 2]], io.StringIO('a.png'), np.array(None), np.ones(9)],
)
def test_any_other_type_raises(value):
    with pytest.raises(MmdaError):
        list(each_image(value))


@pytest.mark.parametrize('fit', ['squash', 'crop', 'pad'])
@pytest.mark.parametrize('levels', [None, [0, 4095], [7000, 8000]])
def test_the_docs_onnx_example_reads_as_mmda_does(levels, fit, tmp_path, monkeypatch):
    image, fed = ImageFormat([20, 31], [16, 24], fit=fit, levels=levels), []
    metadata = dict(classes='["a"]', preprocessing=json.dumps(asdict(image)))
    session = SimpleNamespace(
        get_modelmeta=lambda: SimpleNamespace(custom_metadata_map=metadata),
        run=lambda _, inputs: fed.append(inputs['images'][0]) or [np.ones((1, 1))],
    )
    monkeypatch.setattr('onnxruntime.InferenceSession', lambda _: session)
    exec(docs_files('onnx.md')['classify.py'], example := {})
    for sensor in SENSORS:
        scenes = [scene(), scene(100, 120), scene(0, 9), scene(7, 7)]
        scenes += [scene(colour=True)] * sensor.endswith(('.png', '.tif'))
        for path in map((images := domain(tmp_path, sensor, scenes)).path, range(len(images))):
            example['classify'](path)
            assert np.array_equal(fed[-1], image.centre_crop(image.read(path)).permute(1, 2, 0)), (
                path
            )


def test_a_run_on_deep_images_is_the_run_on_their_8_bit_copies(tmp_path):
    scenes = {'cold': [scene(0, 60), scene(5, 50)], 'hot': [scene(190, 255), scene(200, 240)]}
    for side, sensor in dict(source='12 bits.png', target='thermal.tif').items():
        for name, shown in scenes.items():
            for kind in ('deep', 'plain'):
                (tmp_path / kind / side / name).mkdir(parents=True)
            domain(tmp_path / 'deep' / side / name, sensor, shown)
            for number, values in enumerate(shown):
                Image.fromarray(values).save(tmp_path / 'plain' / side / name / f'{number}.png')
    stack = np.stack([SENSORS['thermal.tif'](scene(0, 60) / 255)] * 2)
    tifffile.imwrite(paged := tmp_path / 'deep/target/cold/0 thermal.tif', stack)
    confidences = []
    for root in (tmp_path / 'plain', tmp_path / 'deep'):
        task = dict(sources=[str(root / 'source')], target=str(root / 'target'))
        results = train(tiny('mmda::source_only/office31.py', root, **task), root / 'run')
        confidences.append(
            [float(row['confidence']) for row in read_csv(root / 'run/predictions.csv')]
        )
        predicted = mmda.load(root / 'run', precision='float32').predict(root / 'target')
        confidences.append([one.confidence for one in predicted])
    assert np.ptp(confidences, axis=0).max() < 1e-5 < np.ptp(confidences[0])
    assert results['partly_read'] == {str(paged): predicted[0].omitted}
