"""Cross-entropy and entropy."""

import torch.nn.functional as F
from torch import Tensor

from mmda.models.layers.functional import entropy
from mmda.models.parts import Loss
from mmda.registry import MODELS
from mmda.structures import Batch


@MODELS.register_module()
class SourceCrossEntropy(Loss):
    """The mean cross-entropy of the source rows (DCAN Eq. 5)."""

    needs = ('source',)

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def forward(self, batch: Batch, logits: Tensor) -> Tensor:
        rows = batch.source
        return F.cross_entropy(
            logits[rows], batch.label[rows], label_smoothing=self.label_smoothing
        )


@MODELS.register_module()
class JointCrossEntropy(Loss):
    """The mean cross-entropy over source labels and target pseudo labels (ADNT Eq. 18)."""

    reads = ('logits', 'labels')

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def forward(self, batch: Batch, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, label_smoothing=self.label_smoothing)


@MODELS.register_module()
class TargetEntropy(Loss):
    r"""The mean of $-\sum_k p_k \log p_k$ over the target rows (DCAN Eq. 6)."""

    needs = ('target',)

    def forward(self, batch: Batch, logits: Tensor) -> Tensor:
        return entropy(logits[batch.target]).mean()
