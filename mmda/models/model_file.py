"""`model.safetensors`: weights with all that is needed to predict from them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from mmda.config import Options, entries
from mmda.errors import MmdaError, check_name
from mmda.files import replacing
from mmda.models.adaptor import DomainAdaptor
from mmda.models.backbones.weights import load_strictly
from mmda.registry import MODELS, build
from mmda.version import __version__

FORMAT_VERSION = 1
_TRAINING_ONLY = ('losses', 'teacher')


@dataclass(frozen=True)
class Blueprint:
    """What it takes to build a model.

    Attributes:
        model: The `model` section of a config.
        image: The `data.image` section.
        classes: Class names, in the order of the logits.
        domains: Domain names, the target last.
    """

    model: Options
    image: Options
    classes: list[str]
    domains: list[str]

    def domain_number(self, name: str | None) -> int:
        """Return the number of a domain; None, or 'target', means the target."""
        if name in (None, 'target') and name not in self.domains:
            return len(self.domains) - 1
        check_name('domain', str(name), self.domains)
        return self.domains.index(str(name))

    def build(self, num_target_images: int = 0) -> DomainAdaptor:
        """Return the model, with fresh weights."""
        return build(
            MODELS,
            {'type': 'DomainAdaptor', **self.model},
            'model',
            kind=DomainAdaptor,
            num_classes=len(self.classes),
            num_domains=len(self.domains),
            num_target_images=num_target_images,
            image_size=self.image['crop'],
        )


@dataclass(frozen=True)
class ModelFile:
    """A model for prediction: its blueprint and its weights."""

    blueprint: Blueprint
    weights: dict[str, Tensor]

    @classmethod
    def of(cls, blueprint: Blueprint, state: Mapping[str, Tensor]) -> ModelFile:
        """Copy a model's `state` as it is now, without what only training needs."""
        cfg = {key: part for key, part in blueprint.model.items() if key not in _TRAINING_ONLY}
        cfg['necks'] = entries(cfg.get('necks'))
        if isinstance(pretrained := cfg['backbone'].get('pretrained'), str):
            # A model that is passed on should not carry its maker's folders.
            cfg['backbone'] = dict(cfg['backbone'], pretrained=PurePath(pretrained).name)
        weights = {
            name: tensor.detach().to('cpu', copy=not _is_frozen(tensor))
            for name, tensor in state.items()
            if name.partition('.')[0] not in _TRAINING_ONLY
        }
        return cls(Blueprint(cfg, blueprint.image, blueprint.classes, blueprint.domains), weights)

    @classmethod
    def read(cls, path: Path) -> ModelFile:
        """Read a file that `write` wrote."""
        if not path.is_file():
            raise MmdaError(f'There is no model file {path}.')
        try:
            with safetensors.safe_open(path, 'pt') as file:
                header = json.loads((file.metadata() or {})['mmda'])
                check_version(path, header['format_version'], FORMAT_VERSION)
                names = file.keys()
                return cls(Blueprint(**header['blueprint']), {k: file.get_tensor(k) for k in names})
        except (safetensors.SafetensorError, OSError) as error:
            raise MmdaError(
                f'{path} is cut short, damaged or no model file ({error}). Copy '
                'model.safetensors from the run folder again.'
            ) from error
        except (KeyError, TypeError, ValueError) as error:
            raise MmdaError(f"{path} is not one of mmda's models: it has no config.") from error

    def write(self, path: Path) -> None:
        """Save as one safetensors file, whose metadata holds the blueprint as JSON."""
        header = dict(
            format_version=FORMAT_VERSION, mmda=__version__, blueprint=asdict(self.blueprint)
        )
        weights = {name: tensor.contiguous() for name, tensor in self.weights.items()}
        with replacing(path) as partial:
            partial.write_bytes(safetensors.torch.save(weights, {'mmda': json.dumps(header)}))

    def build(self) -> DomainAdaptor:
        """Return the model with these weights, ready to predict."""
        model = self.blueprint.build()
        load_strictly(model, self.weights, 'in the model file')
        return model.eval()

    def as_dict(self) -> dict[str, Any]:
        """Return the tensors and builtins that a checkpoint stores."""
        return dict(blueprint=asdict(self.blueprint), weights=self.weights)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> ModelFile:
        """Undo `as_dict`."""
        return cls(Blueprint(**stored['blueprint']), stored['weights'])


def check_version(path: Path, found: int, known: int) -> None:
    """Refuse a file from a later release."""
    if found > known:
        raise MmdaError(
            f'{path} has format version {found}, newer than the {known} that mmda {__version__} '
            'reads. Upgrade mmda.'
        )


def _is_frozen(tensor: Tensor) -> bool:
    """A frozen weight never changes, so copies of a model, and its checkpoint, can share it."""
    return isinstance(tensor, nn.Parameter) and not tensor.requires_grad
