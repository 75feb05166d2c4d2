"""Opening a trained model, wherever it is stored."""

from pathlib import Path

from mmda.errors import MmdaError
from mmda.models.model_file import Blueprint, ModelFile


def read_model(path: str | Path) -> ModelFile:
    """Read a `model.safetensors`, the one in a run folder, or the model in a `.pth` checkpoint."""
    path = Path(path).expanduser()
    if path.suffix != '.pth':
        return ModelFile.read(path / 'model.safetensors' if path.is_dir() else path)
    from mmda.engine.checkpoints import read_checkpoint  # prediction alone needs no engine

    if not path.is_file():
        raise MmdaError(f'There is no checkpoint {path}.')
    checkpoint = read_checkpoint(path)
    return ModelFile.of(Blueprint(**checkpoint['blueprint']), checkpoint['state_dict'])
