"""The sections of a config that the engine reads, typed and checked."""

from dataclasses import dataclass, field
from functools import cached_property

from mmda.config import Options
from mmda.config.openmmlab import require_steps
from mmda.datasets import ImageFormat
from mmda.errors import check_name
from mmda.registry import construct


@dataclass(frozen=True)
class DataSettings:
    """The `data` section of a config.

    Attributes:
        batch_size: The rows of each domain in one process's batch.
        domains: Which to train on: 'source', 'target' or 'all'.
        image: The fields of an `ImageFormat`.
        augment: Named transforms that follow the random crop.
        target_augment: Takes their place on the target rows that the student sees.
        views: How many fixed views each image has, the centre crop first; their outputs from the
            backbone's frozen prefix are cached. None augments afresh each time.
        workers: The number of loader processes. Default: chosen from the hardware.
        balance_classes: Whether each source's classes are drawn equally often.
        test_crops: The crops of each test image, 1, 5 or 10, whose outputs are averaged for its
            accuracy.
    """

    batch_size: int = 32
    domains: str = 'all'
    image: Options = field(default_factory=dict)
    augment: Options | None = None
    target_augment: Options | None = None
    views: int | None = None
    workers: int | None = None
    balance_classes: bool = False
    test_crops: int = 1

    def __post_init__(self) -> None:
        check_name('data.domains', self.domains, ('source', 'target', 'all'))
        if self.test_crops not in (1, 5, 10):
            raise ValueError('test_crops must be 1, 5 or 10')
        if self.batch_size < 1 or (self.views is not None and self.views < 1):
            raise ValueError('batch_size and views must be at least 1')

    @cached_property
    def image_format(self) -> ImageFormat:
        """The resize and crop."""
        return construct(ImageFormat, self.image, 'data.image')


@dataclass(frozen=True)
class LoopSettings:
    """The `train_cfg` section of a config.

    Attributes:
        max_iters: The steps of a phase. With 0, its `Refitted` parts are fitted in closed form.
        min_epochs: Lengthens the phase until its largest domain is gone through this often.
        val_interval: The steps between evaluations. A phase also ends with one.
        updates: Named `Update`s that make one step, in order. Default: one with every loss.
        log_gradients: Every so many steps, logs the norm of each loss's own gradient. That costs a
            backward pass for each.
        by_epoch: Accepted if False, as in OpenMMLab; so is `type='IterBasedTrainLoop'`.
    """

    max_iters: int
    min_epochs: float | None = None
    val_interval: int | None = None
    updates: Options | None = None
    log_gradients: int = 0
    by_epoch: bool = False
    type: str = 'IterBasedTrainLoop'

    def __post_init__(self) -> None:
        require_steps(self.by_epoch or self.type != 'IterBasedTrainLoop')
        if not isinstance(self.max_iters, int) or self.max_iters < 0:
            raise ValueError(f'max_iters must be a whole number, not {self.max_iters!r}')


@dataclass(frozen=True)
class Randomness:
    """The `randomness` section of a config.

    Attributes:
        seed: With the step, it decides every random choice.
        deterministic: Whether a GPU uses only kernels that repeat their results, as a CPU's do.
    """

    seed: int = 0
    deterministic: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int) or self.seed not in range(2**32):
            raise ValueError(
                f'The seed must be a whole number from 0 to 2**32 - 1, not {self.seed!r}.'
            )

    @classmethod
    def of(cls, cfg: Options) -> Randomness:
        """Read it from a whole config."""
        return construct(cls, cfg.get('randomness') or {}, 'randomness')
