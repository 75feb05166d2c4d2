"""Choosing each step's images from the step's number alone, so that a run resumes anywhere."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np


class Draw(NamedTuple):
    """One row of a batch: which image, and which pass over its domain this is."""

    domain: int
    image: int
    epoch: int = 0


class DomainSampler:
    """Gives each domain a fixed number of rows a step, from its own endless shuffles.

    Args:
        sizes: How many images each domain has.
        rows: How many rows each domain gets in one process's batch.
        steps: The steps to yield.
        seed: Decides the shuffles.
        rank: This process's number; processes take different rows of the same stream.
        world_size: The number of processes.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        rows: Sequence[int],
        steps: range,
        seed: int,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.sizes, self.rows, self.steps = sizes, rows, steps
        self.seed, self.rank, self.world_size = seed, rank, world_size
        self._shuffles: dict[int, tuple[int, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[list[Draw]]:
        for step in self.steps:
            turn = step * self.world_size + self.rank
            yield [
                self._draw(domain, position)
                for domain, rows in enumerate(self.rows)
                for position in range(turn * rows, (turn + 1) * rows)
            ]

    def _draw(self, domain: int, position: int) -> Draw:
        epoch, offset = divmod(position, self.sizes[domain])
        if domain not in self._shuffles or self._shuffles[domain][0] != epoch:
            generator = np.random.default_rng((self.seed, domain, epoch))
            self._shuffles[domain] = epoch, generator.permutation(self.sizes[domain])
        return Draw(domain, int(self._shuffles[domain][1][offset]), epoch)
