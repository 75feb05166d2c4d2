"""Base classes of the parts that a model is assembled from."""

from collections.abc import Mapping

from torch import Tensor, nn

from mmda.structures import Batch, Outputs


class Part(nn.Module):
    """A neck or head: `forward(batch, *reads)` returns a dict of named outputs.

    A constructor that names `in_channels` (the width of the first output it reads),
    `num_classes`, `num_domains` or `num_target_images` is given them by the builder.

    Attributes:
        reads: The outputs that `forward` takes. A config may name others with `reads=`.
        publishes: The width of each output that has a row for every image. Publishing
            `features` or `logits` replaces them for the parts that follow. Outputs that are
            single numbers need no entry, and are logged.
    """

    reads: tuple[str, ...] = ('features',)
    publishes: Mapping[str, int] = {}


class Loss(nn.Module):
    """A training objective: `forward(batch, *reads)` returns one number.

    Its constructor is given the same facts as a `Part`'s. A config may set `reads`, `weight`
    and `ramp` on any loss.

    Attributes:
        reads: The outputs that `forward` takes.
        needs: Which of 'source' and 'target' must have rows in the batch.
        weight: Its factor in the total.
        ramp: The share of the phase over which that factor rises from zero.
    """

    reads: tuple[str, ...] = ('logits',)
    needs: tuple[str, ...] = ()
    weight: float = 1.0
    ramp: float = 0.0

    def weighted(self, batch: Batch, outputs: Outputs) -> Tensor:
        """Return this loss's term of the total."""
        risen = min(batch.progress / self.ramp, 1.0) if self.ramp else 1.0
        return self.weight * risen * self(batch, *(outputs[name] for name in self.reads))
