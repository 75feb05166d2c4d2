"""Passes of a model over a whole set of images, shared out between processes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

import numpy as np
import torch
from mmengine import dist

from mmda import console
from mmda.datasets import ImageSet
from mmda.datasets.image_set import sample_rows
from mmda.datasets.loading import PlainBatches
from mmda.engine import signals
from mmda.engine.feeder import Feeder
from mmda.errors import MmdaError
from mmda.models.layers.state import SourceSample
from mmda.structures import Batch, Outputs, Scores

SAMPLE_SIZE = 4096
_CACHED_ROWS = 64

Scanner = Callable[[Feeder, ImageSet, int], Iterator[tuple[Batch, Outputs]]]


def chunks_of(feeder: Feeder, images: ImageSet, crops: int = 1) -> list[range]:
    """Return the rows of each batch in this process's share of `images`."""
    size = max(feeder.rows_per_pass, _CACHED_ROWS if feeder.caches_prefix else 0)
    size = max(size // crops, 1)
    chunks = [range(start, min(start + size, len(images))) for start in range(0, len(images), size)]
    return chunks[dist.get_rank() :: dist.get_world_size()]


def plain_batches(
    feeder: Feeder, images: ImageSet, domain: int, doing: str, crops: int = 1
) -> Generator[Batch]:
    """Yield this process's share of `images` as fixed crops, under a bar that says `doing`."""
    chunks = chunks_of(feeder, images, crops)
    batches = feeder.batches(PlainBatches(images, domain, feeder.viewer, crops), chunks)
    bar = console.progress(desc=f'{doing} {images.name}', total=sum(map(len, chunks)), delay=2)
    with bar, closing(batches):
        for batch in batches:
            signals.check()
            yield batch
            bar.update(len(batch.index) // crops)


def scan(
    feeder: Feeder, images: ImageSet, domain: int, crops: int = 1
) -> Iterator[tuple[Batch, Outputs]]:
    """Yield this process's share of `images` with the model's outputs, averaged over `crops`."""
    model, was_training = feeder.model, feeder.model.training
    model.eval()
    try:
        with closing(plain_batches(feeder, images, domain, 'scoring', crops)) as batches:
            for batch in batches:
                with torch.no_grad():
                    outputs = model(batch, mode='predict')
                if crops > 1:
                    rowwise = {
                        name: value
                        for name, value in outputs.items()
                        if value.shape[:1] == batch.index.shape
                    }
                    outputs = {
                        k: v.float().unflatten(0, (-1, crops)).mean(1) for k, v in rowwise.items()
                    }
                yield batch.every(crops) if crops > 1 else batch, outputs
    finally:
        model.train(was_training)


def score(
    feeder: Feeder, images: ImageSet, domain: int, keep: int = SAMPLE_SIZE, scanner: Scanner = scan
) -> Scores:
    """Label every readable image once, and keep all published outputs of at most `keep`."""
    sampled = torch.zeros(len(images), dtype=torch.bool)
    sampled[sample_rows(len(images), keep)] = True
    pieces = []
    for batch, outputs in scanner(feeder, images, domain):
        index = batch.index.cpu()
        confidence, label = outputs['probabilities'].cpu().max(1)
        published = (name for name in feeder.model.widths if name in outputs)
        kept = {name: outputs[name].cpu()[sampled[index]] for name in published}
        strangeness = outputs.get('strangeness', torch.empty(0, 1))[:, 0].float().cpu()
        pieces.append((index, label, confidence, strangeness, kept))
    pieces = [piece for share in dist.all_gather_object(pieces) for piece in share]
    if not pieces:
        raise MmdaError(f"No image of '{images.name}' can be read.")
    *columns, samples = zip(*sorted(pieces, key=lambda piece: piece[0][0]), strict=True)
    index, label, confidence, strangeness = map(torch.cat, columns)
    outputs = {name: torch.cat([sample[name] for sample in samples]) for name in samples[0]}
    rows = sampled[index].nonzero()[:, 0]
    published_too = strangeness if len(strangeness) else None
    return Scores(index, label, confidence, rows, outputs, strangeness=published_too)


def labelled_outputs(
    feeder: Feeder, sources: Sequence[ImageSet], most: int = SAMPLE_SIZE, scanner: Scanner = scan
) -> SourceSample | None:
    """Return the outputs and labels of at most `most` images of `sources`, if they have any."""
    outputs, labels = [], []
    for domain, images in enumerate(sources):
        if len(sample := images.take(balanced_rows(images.labels, max(most // len(sources), 1)))):
            scores = score(feeder, sample, domain, len(sample), scanner)
            outputs.append(scores.outputs | {'domain': torch.full_like(scores.index, domain)})
            labels.append(torch.from_numpy(sample.labels)[scores.index])
    if not outputs:
        return None
    joined = {name: torch.cat([one[name] for one in outputs]) for name in outputs[0]}
    return SourceSample(joined, torch.cat(labels))


def balanced_rows(labels: np.ndarray, most: int) -> np.ndarray:
    """Return at most `most` rows, taking one of each class in turn, the same way each time."""
    rows = np.random.default_rng(0).permutation(len(labels))
    rows = rows[labels[rows].argsort(kind='stable')]
    turn = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[turn.argsort(kind='stable')[:most]])
