"""Passes of a model over a whole set of images, shared out between processes."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import torch
from mmengine import dist
from torch import Tensor

from mmda import console
from mmda.datasets import ImageSet
from mmda.datasets.image_set import sample_rows
from mmda.datasets.loading import PlainBatches
from mmda.engine import signals
from mmda.engine.feeder import Feeder
from mmda.errors import MmdaError
from mmda.structures import Batch, Outputs, Scores

SAMPLE_SIZE = 4096
_KEPT = ('backbone_features', 'features', 'logits', 'pseudo_logits')
_CACHED_ROWS = 64


def plain_batches(
    feeder: Feeder, images: ImageSet, domain: int, doing: str
) -> Generator[Batch, None, None]:
    """Yield this process's share of `images` as centre crops, under a bar that says `doing`."""
    size = max(feeder.rows_per_pass, _CACHED_ROWS if feeder.caches_prefix else 0)
    chunks = [range(start, min(start + size, len(images))) for start in range(0, len(images), size)]
    chunks = chunks[dist.get_rank() :: dist.get_world_size()]
    batches = feeder.batches(PlainBatches(images, domain, feeder.viewer), chunks)
    bar = console.progress(desc=f'{doing} {images.name}', total=sum(map(len, chunks)), delay=2)
    with bar, closing(batches):
        for batch in batches:
            signals.check()
            yield batch
            bar.update(len(batch.index))


def scan(feeder: Feeder, images: ImageSet, domain: int) -> Iterator[tuple[Batch, Outputs]]:
    """Yield this process's share of `images` with the model's outputs, changing no state."""
    model, was_training = feeder.model, feeder.model.training
    model.eval()
    try:
        with closing(plain_batches(feeder, images, domain, 'scoring')) as batches:
            for batch in batches:
                with torch.no_grad():
                    outputs = model(batch, mode='predict')
                yield batch, outputs
    finally:
        model.train(was_training)


def score(feeder: Feeder, images: ImageSet, domain: int, keep: int = SAMPLE_SIZE) -> Scores:
    """Label every readable image once, and keep the outputs of at most `keep` of them."""
    sampled = torch.zeros(len(images), dtype=torch.bool)
    sampled[sample_rows(len(images), keep)] = True
    pieces = []
    for batch, outputs in scan(feeder, images, domain):
        index = batch.index.cpu()
        confidence, label = outputs['probabilities'].cpu().max(1)
        kept = {name: outputs[name].cpu()[sampled[index]] for name in _KEPT if name in outputs}
        pieces.append((index, label, confidence, kept))
    pieces = [piece for share in dist.all_gather_object(pieces) for piece in share]
    if not pieces:
        raise MmdaError(f"No image of '{images.name}' can be read.")
    indices, labels, confidences, samples = zip(*sorted(pieces, key=lambda p: p[0][0]), strict=True)
    index = torch.cat(indices)
    outputs = {name: torch.cat([sample[name] for sample in samples]) for name in samples[0]}
    rows = sampled[index].nonzero()[:, 0]
    return Scores(index, torch.cat(labels), torch.cat(confidences), rows, outputs)


def labelled_outputs(
    feeder: Feeder, sources: Sequence[ImageSet], most: int = SAMPLE_SIZE
) -> tuple[Outputs, Tensor] | None:
    """Return the outputs and labels of at most `most` images of `sources`, if they have any."""
    outputs, labels = [], []
    for domain, images in enumerate(sources):
        if len(sample := images.sample(max(most // len(sources), 1))):
            scores = score(feeder, sample, domain, keep=len(sample))
            outputs.append(scores.outputs)
            labels.append(torch.from_numpy(sample.labels)[scores.index])
    if not outputs:
        return None
    return {name: torch.cat([one[name] for one in outputs]) for name in outputs[0]}, torch.cat(
        labels
    )
