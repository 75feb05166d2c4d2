"""`model.safetensors`: weights with all that is needed to predict from them."""

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from mmda.config import Options, entries
from mmda.errors import MmdaError, check_name
from mmda.files import replacing
from mmda.models.adaptor import DomainAdaptor
from mmda.models.backbones import Backbone
from mmda.models.backbones.weights import load_strictly
from mmda.models.calibration import Calibration
from mmda.models.life_cycle import declared
from mmda.registry import MODELS, build
from mmda.version import __version__

FORMAT_VERSION = 2  # of checkpoints too


@dataclass(frozen=True)
class Blueprint:
    """What it takes to build a model.

    Attributes:
        model: The `model` section of a config.
        image: The `data.image` section.
        classes: Class names, in the order of the logits.
        domains: Domain names, the target last.
        descriptions: What the user wrote about each class, if anything.
        calibration: The slope and shift of a `Calibration`, if check labels gave one.
    """

    model: Options
    image: Options
    classes: list[str]
    domains: list[str]
    descriptions: list[str] = field(default_factory=list)
    calibration: Sequence[float] | None = None

    def domain_number(self, name: str | None) -> int:
        """Return the number of a domain; None, or 'target', means the target."""
        if name in (None, 'target') and name not in self.domains:
            return len(self.domains) - 1
        check_name('domain', str(name), self.domains)
        return self.domains.index(str(name))

    def for_prediction(self) -> Blueprint:
        """Return it without what only training needs, and without its maker's folders."""
        cfg = {k: part for k, part in self.model.items() if k not in DomainAdaptor.training_state}
        cfg['necks'] = entries(cfg.get('necks'))
        if isinstance(pretrained := cfg['backbone'].get('pretrained'), str):
            cfg['backbone'] = dict(cfg['backbone'], pretrained=PurePath(pretrained).name)
        return replace(self, model=cfg)

    def build(
        self,
        num_target_images: int = 0,
        backbone: Backbone | None = None,
        class_counts: Sequence[int] = (),
    ) -> DomainAdaptor:
        """Return the model with fresh weights, around `backbone` if one is already built."""
        crop = self.image['crop']
        return build(
            MODELS,
            {'type': 'DomainAdaptor', **self.model, **({'backbone': backbone} if backbone else {})},
            'model',
            kind=DomainAdaptor,
            num_classes=len(self.classes),
            class_counts=class_counts,
            class_names=self.classes,
            class_descriptions=self.descriptions,
            num_domains=len(self.domains),
            num_target_images=num_target_images,
            image_size=crop if isinstance(crop, int) else tuple(crop),
        )


@dataclass(frozen=True)
class ModelFile:
    """A model for prediction: its blueprint and its weights."""

    blueprint: Blueprint
    weights: dict[str, Tensor]

    @classmethod
    def of(
        cls, blueprint: Blueprint, state: Mapping[str, Tensor], without: Collection[str] = ()
    ) -> ModelFile:
        """Copy a model's `state` as it is now, but for its losses, its teacher and `without`."""
        weights = {
            name: tensor.detach().to('cpu', copy=not _is_frozen(tensor))
            for name, tensor in state.items()
            if name.partition('.')[0] not in DomainAdaptor.training_state and name not in without
        }
        return cls(blueprint.for_prediction(), weights)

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
            _save(weights, {'mmda': json.dumps(header)}, partial)

    def build(self) -> DomainAdaptor:
        """Return the model with these weights, ready to predict."""
        try:
            model, fitted = self.blueprint.build(), self.blueprint.calibration
            model.calibration = Calibration(*map(float, fitted)) if fitted else None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise MmdaError(
                f"The model file's description of the model is damaged ({error!r}). Copy "
                'model.safetensors from the run folder again.'
            ) from error
        unused = declared(model, 'training_state')
        weights = {name: tensor for name, tensor in self.weights.items() if name not in unused}
        load_strictly(model, weights, 'in the model file', may_lack=tuple(unused))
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


def _save(weights: dict[str, Tensor], metadata: dict[str, str], path: Path) -> None:
    """Fill `path` without a copy of the weights in memory, and keep its mode."""
    if not path.is_file():  # a pipe or a device
        path.write_bytes(safetensors.torch.save(weights, metadata))
        return
    # The library writes under a random name first. In here, the next save clears what a kill left.
    (scratch := path.with_name(f'{path.name}s')).mkdir(exist_ok=True)
    try:
        safetensors.torch.save_file(weights, whole := scratch / 'whole', metadata)
        shutil.copymode(path, whole)
        whole.replace(path)
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from error
    finally:
        shutil.rmtree(scratch)


def _is_frozen(tensor: Tensor) -> bool:
    """A frozen weight never changes, so copies of a model, and its checkpoint, can share it."""
    return isinstance(tensor, nn.Parameter) and not tensor.requires_grad
