"""Backbones from mmpretrain."""

from typing import Any

from mmengine.registry import Registry
from torch import Tensor

from mmda.errors import MmdaError
from mmda.models.backbones.weights import load_strictly, read_weights
from mmda.models.backbones.wrapped import WrappedBackbone
from mmda.registry import MODELS, import_mmpretrain, look_up


@MODELS.register_module()
class MMPretrainBackbone(WrappedBackbone):
    """Any mmpretrain backbone. `type='mmpretrain.X'` in a config is short for this.

    Args:
        backbone: Its config, as in mmpretrain.
        pretrained: A local file, a hub name or an https address.
        frozen: Whether to freeze it.
        image_size: Supplied by the builder.
    """

    def __init__(
        self,
        backbone: dict,
        pretrained: str | None = None,
        frozen: bool = False,
        image_size: int = 224,
    ) -> None:
        import_mmpretrain()
        from mmpretrain.registry import MODELS as MMPRETRAIN

        options = dict(backbone)
        name = options.pop('type').removeprefix('mmpretrain.')
        network_class = look_up(MMPRETRAIN, name, 'model.backbone')
        home = network_class.__module__
        built_in = home.startswith(('mmpretrain.', 'mmengine.', 'mmcv.'))
        if name == 'TIMMBackbone' or (built_in and '.backbones.' not in home):
            raise MmdaError(
                f"'{name}' is not a backbone of mmpretrain. For timm, use TimmBackbone."
            )
        if 'Pretrained' in str(options.pop('init_cfg', '')):
            raise MmdaError('model.backbone: give the weights as `pretrained`, not in init_cfg.')
        _check_layer_names(options, MMPRETRAIN)
        with MMPRETRAIN.switch_scope_and_registry('mmpretrain'):
            network = network_class(**options)
        super().__init__(network, frozen, image_size)
        self.pretrained = pretrained

    def _pooled(self, x: Tensor) -> Tensor:
        x = self.network(x)
        x = x[-1] if isinstance(x, tuple | list) else x
        return x.mean((2, 3)) if x.ndim == 4 else x.mean(1) if x.ndim == 3 else x

    def feature_map(self, x: Tensor, domain: Tensor) -> Tensor | None:
        last = self.network(x)[-1]
        return last if last.ndim == 4 else None

    def load_pretrained(self) -> None:
        if self.pretrained:
            state = read_weights(self.pretrained)
            load_strictly(self.network, state, self.pretrained)
        else:
            self.network.init_weights()


def _check_layer_names(options: Any, registry: Registry) -> None:
    """Refuse the nested names that mmengine would import as modules: a model file may hold them."""
    for key, value in options.items() if isinstance(options, dict) else enumerate(options):
        if key == '_scope_' or (key == 'type' and '.' in str(value)):
            raise MmdaError(f"model.backbone: name the layer '{value}' without a scope.")
        if key == 'type':
            look_up(registry, value, 'model.backbone')
        elif isinstance(value, dict | list | tuple):
            _check_layer_names(value, registry)
