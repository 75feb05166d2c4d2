"""Running a closed-form recipe's head on features that are held in memory."""

import copy
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mmda import hardware
from mmda.config import load_config
from mmda.datasets import ImageFormat, ImageSet, Task, TensorCache
from mmda.engine.feeder import Feeder
from mmda.engine.scoring import score
from mmda.models.layers.state import SourceSample, TargetScores
from mmda.models.model_file import Blueprint
from mmda.registry import MODELS, build
from mmda.structures import UNKNOWN, UNLABELLED


@dataclass(frozen=True)
class Problem:
    """A task's features and labels. The label after the last class's means none of them."""

    classes: tuple[str, ...]
    source: Tensor
    source_labels: Tensor
    target: Tensor
    truth: Tensor

    def keeping(self, rows: Tensor) -> Problem:
        """Return it with only these target rows."""
        return replace(self, target=self.target[rows], truth=self.truth[rows])


class Recipe:
    """Encodes images through the cache, and fits the head of a config as a run would."""

    def __init__(self, config: str) -> None:
        cfg = load_config(config)
        self._head, image = cfg['model']['head'], cfg['data']['image']
        model = Blueprint(cfg['model'], image, ['a', 'b'], ['source', 'target']).build()
        model.init_weights()
        model.compute_dtype = hardware.compute_dtype()
        self._feeder = Feeder(model, ImageFormat(**image), TensorCache(), 1, 1)

    def encode(self, images: ImageSet) -> Tensor:
        """Return the features of every image."""
        return score(self._feeder, images, 0, len(images)).outputs['backbone_features']

    def problem(self, task: Task) -> Problem:
        """Encode a task with one source and a test set."""
        (source,), test = task.sources, task.test
        source_labels, truth = (torch.from_numpy(images.labels) for images in (source, test))
        classes = tuple(name for name in task.classes if name != UNKNOWN)
        return Problem(classes, self.encode(source), source_labels, self.encode(test), truth)

    def start(
        self, problem: Problem, source: bool = True, unknown: bool = False
    ) -> torch.nn.Module:
        """Return the head before it sees the target; without `source`, it has the names alone."""
        names = [*problem.classes, *[UNKNOWN] * unknown]
        facts = dict(class_names=names, class_descriptions=[''] * len(names))
        head = build(MODELS, self._head, 'head', in_channels=problem.source.shape[1], **facts)
        sample = SourceSample(dict(features=problem.source), problem.source_labels)
        head.refit(self._scores(problem.target[:0], None), sample if source else None)
        return head

    def adapted(
        self, head: torch.nn.Module, problem: Problem, taught: Tensor | None = None
    ) -> torch.nn.Module:
        """Return a copy of `head` adapted to the target, of which the rows `taught` have labels."""
        labels = torch.full_like(problem.truth, UNLABELLED)
        if taught is not None:
            labels[taught] = problem.truth[taught]
        head = copy.deepcopy(head)
        head.refit(self._scores(problem.target, labels), None)
        return head

    def _scores(self, features: Tensor, taught: Tensor | None) -> TargetScores:
        rows = torch.arange(len(features))
        encoder = self._feeder.model.backbone, self._feeder.embed_text
        return TargetScores(*[rows] * 4, dict(features=features), taught, 0 * rows, *encoder)


def chances(head: torch.nn.Module, problem: Problem) -> Tensor:
    """Return the head's probabilities for the target."""
    return head(None, problem.target)['logits'].softmax(1)


def accuracy(head: torch.nn.Module, problem: Problem) -> float:
    """Return the head's accuracy on the target, in percent."""
    return 100 * (chances(head, problem).argmax(1) == problem.truth).float().mean().item()
