"""Opening a trained model, wherever it is stored."""

from collections.abc import Sequence
from pathlib import Path

from mmda.config import import_modules
from mmda.errors import MmdaError
from mmda.models import DomainAdaptor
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


def open_for_inference(
    path: str | Path, imports: Sequence[str] = ()
) -> tuple[DomainAdaptor, Blueprint]:
    """Build a stored model in its quickest form, after importing the modules named."""
    import_modules(imports)
    stored = read_model(path)
    model = stored.build().requires_grad_(False)
    model.backbone = model.backbone.for_inference()
    return model, stored.blueprint
