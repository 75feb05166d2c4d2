"""ADNT's losses on the class memory."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmda.models.layers.functional import entropy
from mmda.models.parts import Loss
from mmda.registry import MODELS
from mmda.structures import Batch


@MODELS.register_module()
class CentreLoss(Loss):
    r"""The mean of $(h - \mu_y)^2$ over rows and dimensions (ADNT Eq. 9)."""

    reads = ('features', 'centres')

    def forward(self, batch: Batch, features: Tensor, centres: Tensor) -> Tensor:
        return F.mse_loss(features, centres)


@MODELS.register_module()
class AdaptiveReverseCrossEntropy(Loss):
    r"""AR-CE: pulls the memory's soft labels $q$ to the classifier's $p$ (ADNT Eqs. 14 to 17).

    The mean over target rows of $-e^{-H(\delta)/\tau} \sum_k p_k \log q_k$, where $\delta$ is
    $p$ without the pseudo label's class. No gradient flows through $p$.
    """

    reads = ('logits', 'pseudo_logits')
    needs = ('target',)

    def __init__(self, tau: float = 1.0) -> None:
        super().__init__()
        self.tau = tau

    def forward(self, batch: Batch, logits: Tensor, pseudo_logits: Tensor) -> Tensor:
        logits, pseudo_logits = logits[batch.target].detach(), pseudo_logits[batch.target]
        reverse = F.cross_entropy(pseudo_logits, logits.softmax(1), reduction='none')
        # A softmax over the other logits is Eq. 15 without its division by 1 - p.
        others = torch.arange(logits.shape[1] - 1, device=logits.device)
        others = others + (others >= pseudo_logits.argmax(1, keepdim=True))
        return (reverse * (-entropy(logits.gather(1, others)) / self.tau).exp()).mean()
