"""The weights of a ResNet, under the names that torchvision, timm and mmpretrain give them.

`GatedResNet` runs them its own way. Importing any of those libraries for their layers alone would
add over a second to every command.
"""

from collections.abc import Sequence
from typing import Any

from torch import nn

BLOCKS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
_SHALLOWEST_WITH_BOTTLENECKS, _EXPANSION = 50, 4


class ResidualBlock(nn.Module):
    """Holds `conv1`, `bn1`, `conv2` and so on, and `downsample` if the shortcut changes shape.

    Args:
        in_channels: The width of its input.
        layers: The output width, kernel size and stride of each convolution of the branch.
    """

    def __init__(self, in_channels: int, layers: Sequence[tuple[int, int, int]]) -> None:
        super().__init__()
        self.length, self.out_channels = len(layers), layers[-1][0]
        stride = max(step for _, _, step in layers)
        keeps_shape = stride == 1 and in_channels == self.out_channels
        shortcut = () if keeps_shape else _conv_and_norm(in_channels, self.out_channels, 1, stride)
        for number, (width, size, step) in enumerate(layers, 1):
            conv, norm = _conv_and_norm(in_channels, width, size, step)
            self.add_module(f'conv{number}', conv)
            self.add_module(f'bn{number}', norm)
            in_channels = width
        self.downsample: Any = nn.Sequential(*shortcut) if shortcut else None

    def branch(self) -> list[tuple[nn.Conv2d, nn.Module]]:
        """Return each convolution of the branch with its normalisation."""
        numbers = range(1, self.length + 1)
        return [(getattr(self, f'conv{n}'), getattr(self, f'bn{n}')) for n in numbers]


def resnet_layers(
    depth: int, base_channels: int, strides: Sequence[int], caffe: bool
) -> dict[str, nn.Module]:
    """Return the stem and the four stages by name; `caffe` strides and pools as Caffe's did."""
    conv1, bn1 = _conv_and_norm(3, base_channels, 7, 2)
    maxpool = nn.MaxPool2d(3, 2, padding=0 if caffe else 1, ceil_mode=caffe)
    layers: dict[str, nn.Module] = dict(conv1=conv1, bn1=bn1, maxpool=maxpool)
    channels = base_channels
    for stage, (count, first_stride) in enumerate(zip(BLOCKS[depth], strides, strict=True)):
        width, blocks = base_channels * 2**stage, nn.ModuleList()
        for stride in (first_stride, *[1] * (count - 1)):
            branch = [(width, 3, stride), (width, 3, 1)]
            if depth >= _SHALLOWEST_WITH_BOTTLENECKS:
                early, late = (stride, 1) if caffe else (1, stride)
                branch = [(width, 1, early), (width, 3, late), (_EXPANSION * width, 1, 1)]
            blocks.append(ResidualBlock(channels, branch))
            channels = branch[-1][0]
        layers[f'layer{stage + 1}'] = blocks
    return layers


def _conv_and_norm(
    in_channels: int, width: int, size: int, stride: int
) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    conv = nn.Conv2d(in_channels, width, size, stride, padding=size // 2, bias=False)
    return conv, nn.BatchNorm2d(width)
