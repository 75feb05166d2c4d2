"""Passes of a model over a whole set of images, shared out between processes."""

from collections.abc import Iterator
from contextlib import closing

import torch
from mmengine import dist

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


def scan(feeder: Feeder, images: ImageSet, domain: int) -> Iterator[tuple[Batch, Outputs]]:
    """Yield this process's share of `images`, as centre crops, with the model's outputs."""
    size = max(feeder.rows_per_pass, _CACHED_ROWS if feeder.caches_prefix else 0)
    chunks = [range(start, min(start + size, len(images))) for start in range(0, len(images), size)]
    chunks = chunks[dist.get_rank() :: dist.get_world_size()]
    model, was_training = feeder.model, feeder.model.training
    model.eval()
    bar = console.progress(desc=f'scoring {images.name}', total=sum(map(len, chunks)), delay=2)
    try:
        with (
            bar,
            closing(feeder.batches(PlainBatches(images, domain, feeder.viewer), chunks)) as batches,
        ):
            for batch in batches:
                signals.check()
                with torch.no_grad():
                    outputs = model(batch, mode='predict')
                yield batch, outputs
                bar.update(len(batch.index))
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
