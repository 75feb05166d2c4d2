"""Exporting a model to ONNX."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from mmda import console
from mmda.apis.models import open_for_inference
from mmda.errors import MmdaError, import_extra
from mmda.files import replacing
from mmda.models import DomainAdaptor
from mmda.structures import Batch

_TOLERANCE = 1e-3


class _Deployed(nn.Module):
    """uint8 images (N, H, W, 3) of one domain to probabilities (N, K)."""

    def __init__(self, model: DomainAdaptor, domain: int) -> None:
        super().__init__()
        self.model, self.domain = model, domain

    def forward(self, images: Tensor) -> Tensor:
        batch = Batch.of(images.permute(0, 3, 1, 2), self.domain)
        return self.model(batch, mode='predict')['probabilities']


def export(
    model: str | Path, onnx: str | Path, domain: str | None = None, imports: Sequence[str] = ()
) -> None:
    """Write one ONNX file for any batch size, after checking that it agrees with the model.

    Args:
        model: A `model.safetensors`, a run folder or a checkpoint.
        onnx: The file to write. Its metadata holds `classes` and `preprocessing`, as JSON.
        domain: The domain that its images will be from. Default: the target.
        imports: Modules that register your own components.
    """
    runtime, _ = (import_extra(name, 'onnx') for name in ('onnxruntime', 'onnxscript'))
    if Path(onnx).exists() and Path(onnx).suffix != '.onnx':
        raise MmdaError(f'--onnx would overwrite {onnx}, which is no ONNX file.')
    network, blueprint = open_for_inference(model, imports)
    number, crop = blueprint.domain_number(domain), blueprint.image['crop']
    deployed = _Deployed(network, number).eval()
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (3, crop, crop, 3), dtype=torch.uint8, generator=generator)

    logging.getLogger('torch.onnx').setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        program = torch.onnx.export(
            deployed,
            (images[:2],),
            input_names=['images'],
            output_names=['probabilities'],
            dynamic_shapes=({0: torch.export.Dim('batch')},),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(
        classes=json.dumps(blueprint.classes),
        preprocessing=json.dumps(blueprint.image),
        domain=blueprint.domains[number],
    )
    contents = program.model_proto.SerializeToString()
    session = runtime.InferenceSession(contents, providers=['CPUExecutionProvider'])
    (probabilities,) = session.run(None, {'images': images.numpy()})
    if (error := (torch.from_numpy(probabilities) - deployed(images)).abs().max()) > _TOLERANCE:
        raise MmdaError(f'The export differs from the model by {error:.2g}, so it was not written.')
    with replacing(Path(onnx)) as partial:
        partial.write_bytes(contents)
    console.say(f'Wrote {onnx}: uint8 images (N, {crop}, {crop}, 3) to class probabilities')
