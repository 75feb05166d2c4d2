"""Losses on the members of an `EnsembleHead`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmda.models.layers.kernels import gaussian_kernel, squared_mmd
from mmda.models.parts import Loss
from mmda.registry import MODELS
from mmda.structures import Batch


@MODELS.register_module()
class MemberCrossEntropy(Loss):
    """The mean cross-entropy of an ensemble's members on the source rows.

    Args:
        own_source: Whether member i learns from source i alone (M3SDA, MFSAN), or from all (MCD).
    """

    reads = ('member_logits',)
    needs = ('source',)

    def __init__(self, own_source: bool = False) -> None:
        super().__init__()
        self.own_source = own_source

    def forward(self, batch: Batch, logits: Tensor) -> Tensor:
        logits, labels = logits[batch.source], batch.label[batch.source]
        each = F.cross_entropy(
            logits.mT, labels[:, None].expand(logits.shape[:2]), reduction='none'
        )
        return (
            each.gather(1, batch.domain[batch.source, None]) if self.own_source else each
        ).mean()


@MODELS.register_module()
class MemberDiscrepancy(Loss):
    r"""The mean of $|p^i_k - p^j_k|$ over target rows, classes and member pairs (MCD, MFSAN)."""

    reads = ('member_logits',)
    needs = ('target',)

    def forward(self, batch: Batch, logits: Tensor) -> Tensor:
        p = logits[batch.target].softmax(2)
        members = p.shape[1]
        return (p[:, :, None] - p[:, None]).abs().mean() * members / max(members - 1, 1)


@MODELS.register_module()
class MemberMMD(Loss):
    """The mean MMD between each source and the target, in that source's member's space (MFSAN)."""

    reads = ('member_embeddings',)
    needs = ('source', 'target')

    def forward(self, batch: Batch, embeddings: Tensor) -> Tensor:
        *sources, target = embeddings.split(list(batch.rows))
        terms = []
        for member, source in enumerate(sources):
            rows = torch.cat([source[:, member], target[:, member]])
            is_target = torch.arange(len(rows), device=rows.device) >= len(source)
            terms.append(squared_mmd(gaussian_kernel(rows), ~is_target, is_target))
        return torch.stack(terms).mean()
