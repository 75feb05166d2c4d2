"""ADNT's class memory, and the pseudo labels that it gives."""

import torch
from torch import Tensor

from mmda.errors import check_name
from mmda.models.charts import Chart, RunView
from mmda.models.layers import ClassMeans
from mmda.models.layers.functional import cosine
from mmda.models.parts import Part
from mmda.registry import MODELS
from mmda.structures import UNLABELLED, Batch, Outputs


@MODELS.register_module()
class ClassMemory(Part):
    """Labels rows by their nearest class centre (ADNT Eqs. 10 to 13).

    It publishes `pseudo_logits` (whose softmax is Eq. 12), `labels` (true on source rows and
    Eq. 13 on target rows) and `centres` (the centre of each row's label).

    Args:
        similarity: 'cosine', or 'dot' for Eq. 12 as printed.
        temperature: What the cosine is divided by.
        beta: The rate at which a row moves its centre (Eq. 11).
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        similarity: str = 'cosine',
        temperature: float = 0.05,
        beta: float = 0.005,
        reads: tuple[str, ...] = Part.reads,
    ) -> None:
        super().__init__()
        check_name('similarity', similarity, ('cosine', 'dot'))
        self.similarity, self.temperature = similarity, temperature
        # By its own labels the memory would be a k-means, in which the classifier had no part.
        self.memory = ClassMeans(reads[0], None, num_classes, in_channels, beta)
        self.publishes = {'pseudo_logits': num_classes, 'labels': 1, 'centres': in_channels}
        self.predicts = {'pseudo_label': 'pseudo_logits'}

    def charts(self, run: RunView) -> list[Chart]:
        """Draw ADNT's Fig. 4."""
        return run.curve('pseudo_label_accuracy', 'Pseudo-label accuracy (%)')

    def forward(self, batch: Batch, features: Tensor) -> Outputs:
        means = self.memory.means
        if self.similarity == 'dot':
            logits = features @ means.T
        else:
            logits = cosine(features, means) / self.temperature
        # An empty class never wins; a finite score keeps the losses finite.
        logits = torch.where(self.memory.known, logits, logits.detach().amin(1, keepdim=True) - 1)
        labels = torch.where(batch.label == UNLABELLED, logits.argmax(1), batch.label)
        return {'pseudo_logits': logits, 'labels': labels, 'centres': means[labels]}
