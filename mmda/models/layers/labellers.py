"""Ways to label a whole target from its features and a model's predictions."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mmda.models.layers.functional import cosine
from mmda.models.layers.state import TargetLabels
from mmda.registry import MODELS
from mmda.structures import Outputs, Scores

_BLOCK_ROWS, _SPREADING_STEPS, _OWN_EDGE = 8192, 10, 0.1
_SAME_PICTURE = 0.9999


@MODELS.register_module()
class CentroidLabels(TargetLabels):
    """Labels by the nearest centroid: of the soft predictions, then of those labels (SHOT)."""

    def assign(self, features: Tensor, logits: Tensor) -> Tensor:
        features, members = F.normalize(features), logits.softmax(1)
        for _ in range(2):
            similarity = cosine(features, members.T @ features)
            nearest = similarity.masked_fill(members.sum(0) == 0, -torch.inf).argmax(1)
            members = F.one_hot(nearest, members.shape[1]).to(features)
        return members


@MODELS.register_module()
class NeighbourLabels(TargetLabels):
    r"""Spreads the predictions between target images that are each other's nearest neighbours.

    It repeats $Q \leftarrow \alpha A Q + (1 - \alpha) P$, where $A$ is the row-normalised graph and
    $P$ the softmax, each class divided by its total to the power `balance`. A copy of a source
    image keeps that image's label.

    Args:
        neighbours: How many each image has at most; fewer if the target has few images a class.
        alpha: The say of the neighbours.
        balance: 0 leaves the class sizes as predicted; 1 would assume that they are equal.
        rounds: How many times in a phase to label the target.
    """

    needs_source = True

    def __init__(
        self,
        num_target_images: int,
        neighbours: int = 10,
        alpha: float = 0.8,
        balance: float = 0.25,
        rounds: int = 8,
    ) -> None:
        super().__init__(num_target_images, rounds)
        self.neighbours, self.alpha, self.balance = neighbours, alpha, balance

    def refit(self, target: Scores, source: tuple[Outputs, Tensor] | None) -> None:
        super().refit(target, source)
        if source is None:
            return
        known = F.normalize(source[0]['backbone_features'])
        blocks = (
            rows.split(_BLOCK_ROWS) for rows in (target.index, target.outputs['backbone_features'])
        )
        for index, features in zip(*blocks, strict=True):
            similarity, nearest = (F.normalize(features) @ known.T).max(1)
            copies = similarity > _SAME_PICTURE
            self.labels[index[copies]] = source[1][nearest[copies]].to(self.labels)
            self.weights[index[copies]] = 1.0

    def assign(self, features: Tensor, logits: Tensor) -> Tensor:
        p = logits.softmax(1)
        p = F.normalize(p / p.sum(0).clamp_min(1e-6) ** self.balance, p=1)
        # A large target is cut into blocks, so that time and memory grow no faster than it does.
        blocks = math.ceil(len(p) / _BLOCK_ROWS)
        for block in (slice(first, None, blocks) for first in range(blocks)):
            p[block] = self._spread(_whitened(features[block]), p[block])
        return p

    def _spread(self, unit: Tensor, p: Tensor) -> Tensor:
        count = min(self.neighbours, len(p) // (2 * p.shape[1]))
        similarity, nearest = (unit @ unit.T).fill_diagonal_(-1).topk(count)
        is_mutual = (nearest[nearest] == torch.arange(len(p))[:, None, None]).any(2)
        edges = is_mutual * similarity.clamp_min(0) ** 3
        q = p
        for _ in range(_SPREADING_STEPS):
            around = (edges[:, :, None] * q[nearest]).sum(1) + _OWN_EDGE * q
            q = p.lerp(around / (edges.sum(1, keepdim=True) + _OWN_EDGE), self.alpha)
        return q


def _whitened(features: Tensor) -> Tensor:
    """Centre the rows, damp their dominant directions (often a style) and give them length 1."""
    x = F.normalize(features)
    left, spreads, _ = torch.linalg.svd(x - x.mean(0), full_matrices=False)
    variances = spreads.square()
    return F.normalize(left * spreads * (variances + variances.sum() / x.shape[1] + 1e-12) ** -0.25)
