"""A ResNet with DCAN's gates."""

import re
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mmda.errors import MmdaError, check_name
from mmda.models.adapters import Adapters, BlockSites
from mmda.models.adapters.gate import gate_charts
from mmda.models.backbones.base import Backbone, Size
from mmda.models.backbones.preprocessing import of_timm_weights
from mmda.models.backbones.resnet_layers import BLOCKS, ResidualBlock, resnet_layers
from mmda.models.backbones.weights import load_strictly, read_weights
from mmda.models.charts import Chart, RunView
from mmda.models.layers import DomainBatchNorm, DomainGate
from mmda.models.tuning.folding import conv_norm, fold_for_good, folded
from mmda.models.tuning.residual import early_stages_in_pieces, gated_end
from mmda.registry import MODELS

_STAGES = (1, 2, 3, 4)
_VARIANTS = ('legacy_seresnet', 'seresnet', 'resnet')


@MODELS.register_module()
class GatedResNet(Backbone):
    """ResNet-18 to 152, with a domain-conditioned gate on the branch of each block (DCAN Eq. 2).

    Args:
        depth: 18, 34, 50, 101 or 152.
        pretrained: A hub name or a local file of timm, torchvision or mmpretrain weights.
        gated_stages: The stages, from 1 to 4, that have gates. None of them is a plain ResNet.
        frozen_stages: How many stages, after the stem, form the frozen prefix. -1 trains all.
        norm: 'frozen' fixes BN's statistics and affine parameters, 'batch' trains them, and
            'domain' trains a set for each domain.
        reduction: The ratio by which a gate narrows its input.
        variant: 'resnet', whose gates start as the identity, or timm's 'seresnet' or
            'legacy_seresnet', whose gates are plain sigmoids loaded from the weights.
            Default: read from the name in `pretrained`.
        base_channels: The width of the stem and of the first stage.
        strides: The stride of each stage.
        with_cp: Recompute each block in the backward pass, to save memory.
        frozen: Whether only gates, adapters and `trained_blocks` train. The prefix then ends
            before the first stage that has any.
        trained_blocks: How many last blocks of a frozen network train all the same.
        adapters: Registered `Adapter`s by name.
        gate_init_std: The `init_std` of each `DomainGate`.
        num_domains: Supplied by the builder, like `image_size`.
    """

    NOT_OF_THE_PREFIX = (*Backbone.NOT_OF_THE_PREFIX, 'norm')
    new_state = ('gates',)
    conv1: nn.Conv2d
    bn1: nn.Module
    maxpool: nn.Module

    def __init__(
        self,
        depth: int = 50,
        pretrained: str | None = None,
        gated_stages: Sequence[int] = _STAGES,
        frozen_stages: int = -1,
        norm: str = 'frozen',
        reduction: int = 16,
        variant: str | None = None,
        base_channels: int = 64,
        strides: Sequence[int] = (1, 2, 2, 2),
        with_cp: bool = False,
        frozen: bool = False,
        trained_blocks: int = 0,
        adapters: dict | None = None,
        gate_init_std: float = 0.0,
        num_domains: int = 1,
        image_size: Size = 224,
    ) -> None:
        super().__init__(image_size=image_size)
        named = (name for name in _VARIANTS if name in (pretrained or '').rpartition('/')[2])
        self.variant = variant or next(named, 'resnet')
        self.pretrained, self.frozen_stages = pretrained, frozen_stages
        self.norm, self.with_cp = norm, with_cp
        check_name('model.backbone.norm', norm, ('frozen', 'batch', 'domain'))
        check_name('model.backbone.variant', self.variant, _VARIANTS)
        if depth not in BLOCKS:
            raise ValueError(f'depth must be 18, 34, 50, 101 or 152, not {depth!r}')
        if not set(gated_stages) <= set(_STAGES[max(frozen_stages, 0) :]):
            raise ValueError('gated_stages must be stages from 1 to 4 that are not frozen')
        if with_cp and norm != 'frozen':
            raise ValueError("with_cp would update BN's statistics twice; it needs norm='frozen'")

        caffe = self.variant == 'legacy_seresnet'
        for name, layer in resnet_layers(depth, base_channels, strides, caffe).items():
            self.add_module(name, layer)
        self.out_channels = self._blocks(4)[0].out_channels
        self.gates = nn.ModuleDict()
        for stage in sorted(gated_stages):
            channels = self._blocks(stage)[0].out_channels
            hidden = max(channels // reduction, 8 if self.variant == 'seresnet' else 1)
            scale = 2.0 if self.variant == 'resnet' else 1.0
            self.gates[f'layer{stage}'] = nn.ModuleList(
                DomainGate(channels, hidden, num_domains, scale, gate_init_std)
                for _ in self._blocks(stage)
            )
        blocks = [block for stage in _STAGES for block in self._blocks(stage)]
        self.adapters = Adapters(adapters, [_sites(block) for block in blocks], num_domains)
        self._freeze(frozen, trained_blocks)
        self.replayable = norm == 'frozen' and not with_cp and self.frozen_stages < 4
        for name, module in list(self.named_modules()):
            if isinstance(module, nn.BatchNorm2d) and module.weight.requires_grad:
                module.requires_grad_(norm != 'frozen')
                if norm == 'domain':
                    self.set_submodule(name, DomainBatchNorm(module.num_features, num_domains))
        self.to(memory_format=torch.channels_last).train()

    def _freeze(self, frozen: bool, trained_blocks: int) -> None:
        """Fix the weights that do not train, and end the prefix before the first that does."""
        blocks = [block for stage in _STAGES for block in self._blocks(stage)]
        stages = [stage for stage in _STAGES for _ in self._blocks(stage)]
        if self.adapters and stages[self.adapters.first] <= self.frozen_stages:
            raise ValueError('adapters must lie after frozen_stages; give them fewer `blocks`')
        if frozen:
            fixed = max(len(blocks) - trained_blocks, 0)
            changing = stages[min(fixed, self.adapters.first) :]
            changing += [stage for stage in _STAGES if f'layer{stage}' in self.gates]
            self.frozen_stages = max(self.frozen_stages, min(changing, default=5) - 1)
            for module in (module for block in blocks[:fixed] for module in block.modules()):
                if isinstance(module, nn.Conv2d):  # the norms follow `norm`
                    module.requires_grad_(False)
        for module in self.frozen_modules():
            module.requires_grad_(False)

    def _blocks(self, stage: int) -> Any:
        return self.get_submodule(f'layer{stage}')

    def prefix(self, x: Tensor) -> Tensor:
        x = self._stages(x, None, range(self.frozen_stages + 1))
        return x.mean((2, 3)) if self.frozen_stages == 4 else x

    def suffix(self, x: Tensor, domain: Tensor) -> Tensor:
        if self.frozen_stages == 4:
            return x
        return self._stages(x, domain, range(self.frozen_stages + 1, 5)).mean((2, 3))

    def feature_map(self, x: Tensor, domain: Tensor) -> Tensor:
        return self._stages(x, domain, range(5))

    def _stages(self, x: Tensor, domain: Tensor | None, stages: range) -> Tensor:
        if self.norm == 'frozen':
            return early_stages_in_pieces(self._run, x, domain, stages)
        return self._run(x, domain, stages)

    def _run(self, x: Tensor, domain: Tensor | None, stages: range) -> Tensor:
        for stage in stages:
            if stage == 0:
                x = x.contiguous(memory_format=torch.channels_last)
                # ReLU commutes with the maximum, and has a quarter of the pixels after it.
                x = self.maxpool(conv_norm(self.conv1, self.bn1, x, domain)).relu()
                continue
            blocks = self._blocks(stage)
            gates = getattr(self.gates, f'layer{stage}', [None] * len(blocks))
            first = sum(len(self._blocks(earlier)) for earlier in range(1, stage))
            for number, (block, gate) in enumerate(zip(blocks, gates, strict=True), first):
                if self.with_cp and torch.is_grad_enabled():
                    x = checkpoint(self._block, number, block, gate, x, domain, use_reentrant=False)
                else:
                    x = self._block(number, block, gate, x, domain)
        return x

    def _block(
        self, number: int, block: ResidualBlock, gate: Any, x: Tensor, domain: Tensor | None
    ) -> Tensor:
        def layer(place: int, x: Tensor) -> Tensor:
            conv, norm = layers[place - 1]
            output = conv_norm(conv, norm, x, domain)
            return self.adapters.run(number, f'conv{place}', x, output, domain)

        layers, hidden = block.branch(), x
        for place in range(1, block.length):
            hidden = layer(place, hidden).relu_()
        down = block.downsample
        shortcut = x if down is None else conv_norm(down[0], down[1], x, domain)
        plain_bottleneck = block.length == 3 and number < self.adapters.first
        if gate is not None and plain_bottleneck and (weights := folded(*layers[-1])):
            return gated_end(layers[-1][0], hidden, *weights, lambda g: gate(g, domain), shortcut)
        branch = layer(block.length, hidden)
        if self.variant == 'legacy_seresnet' and block.length == 2:
            branch = branch.relu()
        if gate is not None:
            branch = branch * gate(branch.mean((2, 3)), domain)[:, :, None, None]
        branch = self.adapters.run(number, f'bn{block.length}', x, branch, domain)
        return branch.add_(shortcut).relu_()

    def charts(self, run: RunView) -> list[Chart]:
        """Return the figures of its gates."""
        gates = self.gates.named_modules()
        return gate_charts({name: m for name, m in gates if isinstance(m, DomainGate)}, run)

    def frozen_modules(self) -> list[nn.Module]:
        stages = [self._blocks(stage) for stage in range(1, self.frozen_stages + 1)]
        return [self.conv1, self.bn1, self.maxpool, *stages] if self.frozen_stages >= 0 else []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules() if self.norm == 'frozen' else ():
            if isinstance(module, nn.BatchNorm2d):
                module.training = False
        return self

    def for_inference(self) -> Self:
        copy = super().for_inference()
        fold_for_good(copy.conv1, copy.bn1)
        for block in (block for stage in _STAGES for block in copy._blocks(stage)):
            for conv, norm in [*block.branch(), *filter(None, [block.downsample])]:
                fold_for_good(conv, norm)
        return copy

    def load_pretrained(self) -> None:
        if self.pretrained is None:
            return
        state = self.state_dict()
        pretrained = dict(
            self._placed(key.removeprefix('layer0.'), value, state)
            for key, value in read_weights(self.pretrained).items()
            if not key.startswith(('fc.', 'last_linear.'))
        )
        for name, module in self.named_modules():
            if isinstance(module, DomainBatchNorm):  # it measures its own statistics
                for kind in ('running_mean', 'running_var', 'num_batches_tracked'):
                    pretrained.pop(f'{name}.{kind}', None)
                pretrained = module.state_dict(prefix=f'{name}.') | pretrained
        fresh = ('gates.',) if self.variant == 'resnet' else ()
        load_strictly(self, pretrained, self.pretrained, may_lack=('pixel_', 'adapters.', *fresh))
        self.adopt(of_timm_weights(self.pretrained))

    def _placed(self, key: str, value: Tensor, state: dict[str, Tensor]) -> tuple[str, Tensor]:
        """Move an SE block's tensor to its gate, where every domain starts from the same layer."""
        se = re.fullmatch(r'(layer\d\.\d+)\.se(?:_module)?\.fc([12])\.(\w+)', key)
        if not se:
            return key, value
        block, layer, kind = se.groups()
        key = f'gates.{block}.' + (f'reduce_{kind}' if layer == '1' else f'expand.{kind}')
        if self.variant == 'resnet' or key not in state:
            raise MmdaError(
                f"{self.pretrained} holds SE-ResNet weights. Set the backbone's variant to "
                "'seresnet' or 'legacy_seresnet', and gate every stage."
            )
        value = value.flatten(1) if kind == 'weight' else value
        return key, value.expand(len(state[key]), *value.shape) if layer == '1' else value


def _sites(block: ResidualBlock) -> BlockSites:
    layers = tuple(f'conv{place}' for place in range(1, block.length + 1))
    return BlockSites(block, layers, {f'bn{block.length}': layers[-1]})
