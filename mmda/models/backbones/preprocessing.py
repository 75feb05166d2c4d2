"""Finding out what images pretrained weights were trained on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from mmda.errors import MmdaError
from mmda.models.backbones.weights import hub_file

_HUB_NAMES = ('model.safetensors', 'pytorch_model.bin')


@dataclass(frozen=True)
class Preprocessing:
    """What a set of weights expects.

    Attributes:
        mean: The mean of red, green and blue, on a scale from 0 to 1.
        std: Their standard deviations.
        size: The height and width, if known.
        bgr: Whether the network takes blue first.
    """

    mean: Sequence[float]
    std: Sequence[float]
    size: tuple[int, int] | None = None
    bgr: bool = False

    @classmethod
    def of_timm(cls, facts: Mapping[str, Any]) -> Preprocessing:
        """Read one of timm's `pretrained_cfg`s."""
        _, height, width = facts['input_size']
        return cls(facts['mean'], facts['std'], (height, width))

    @classmethod
    def of_mmpretrain(cls, preprocessor: Mapping[str, Any], side: Any = None) -> Preprocessing:
        """Read a `data_preprocessor`, whose mean and std are in the order the network takes."""
        bgr = not preprocessor.get('to_rgb', preprocessor.get('bgr_to_rgb'))
        mean, std = (
            [level / 255 for level in preprocessor.get(key) or [default]][:: -1 if bgr else 1]
            for key, default in (('mean', 0), ('std', 1))
        )
        return cls(mean, std, (side, side) if isinstance(side, int) else None, bgr)


def of_timm_weights(pretrained: str) -> Preprocessing | None:
    """Look weights up by timm's name for them, or in the `config.json` that came with them."""
    import timm

    path = Path(pretrained).expanduser()
    for name in (path.name, path.stem):
        if name in timm.list_pretrained(f'{name.partition(".")[0]}.*'):
            return Preprocessing.of_timm(vars(timm.get_pretrained_cfg(name)))
    try:
        if path.name in _HUB_NAMES:
            config = path.with_name('config.json')
        elif path.is_file() or pretrained.startswith(('timm/', 'https://')):
            return None
        else:
            config = hub_file(pretrained, 'config.json')
        return Preprocessing.of_timm(json.loads(config.read_bytes())['pretrained_cfg'])
    except MmdaError, OSError, ValueError, KeyError:
        return None


def of_mmpretrain_weights(pretrained: str) -> Preprocessing | None:
    """Look weights up in mmpretrain's model zoo, by the name of their file."""
    from mmpretrain.apis import ModelHub, list_models

    list_models()  # fills the hub
    for name, facts in ModelHub._models_dict.items():
        if facts.weights and PurePosixPath(facts.weights).name == Path(pretrained).name:
            cfg = ModelHub.get(name).config
            if not (preprocessor := data_preprocessor(cfg)):
                return None
            steps = cfg.get('test_dataloader', {}).get('dataset', {}).get('pipeline', ())
            sides = [step.get('crop_size', step.get('scale')) for step in steps]
            return Preprocessing.of_mmpretrain(preprocessor, [None, *filter(None, sides)][-1])
    return None


def data_preprocessor(cfg: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings for colours in one of mmpretrain's whole configs."""
    own = cfg['model'].get('data_preprocessor') or cfg.get('data_preprocessor') or {}
    return {key: own[key] for key in ('mean', 'std', 'to_rgb', 'bgr_to_rgb') if key in own}
