"""The size, crop and scale in which a model expects its images."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from mmda.datasets.image_files import UnreadableImage, open_image, unreadable_on_error
from mmda.datasets.levels import Levels, extent, levels_of_domains
from mmda.datasets.pictures import Picture
from mmda.errors import check_name

if TYPE_CHECKING:
    from mmda.datasets.image_set import ImageSet

_PADDING = (128, 128, 128)
_IMAGES_MEASURED = 128


@dataclass(frozen=True)
class ImageFormat:
    """An image is fitted to the size `resize`, then cropped to the size `crop`.

    Attributes:
        resize: The side of a square, or a height and a width.
        crop: The same, and no larger.
        interpolation: 'bilinear' or 'bicubic'.
        fit: For an image of another shape: 'squash' it, 'crop' its middle or 'pad' it with grey.
        levels: The values that are black and white in deep images: one pair, or one for each
            domain, the target last. Default: `measured`.
    """

    resize: int | Sequence[int] = 256
    crop: int | Sequence[int] = 224
    interpolation: str = 'bilinear'
    fit: str = 'squash'
    levels: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        check_name('interpolation', self.interpolation, ('bilinear', 'bicubic'))
        check_name('fit', self.fit, ('squash', 'crop', 'pad'))
        if not all(0 < crop <= whole for crop, whole in zip(self.size, self.frame, strict=True)):
            raise ValueError(f'crop ({self.crop}) must be from 1 to resize ({self.resize})')
        for pair in filter(None, self._pairs):
            if np.shape(pair) != (2,) or not float(pair[0]) < float(pair[1]):
                raise ValueError(f'levels must be [black, white], such as [0, 4095], not {pair}')
        for name in ('resize', 'crop'):  # as a model file gives them back
            if not isinstance(value := getattr(self, name), int):
                object.__setattr__(self, name, list(value))

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of what the model sees."""
        return _height_and_width(self.crop)

    @property
    def frame(self) -> tuple[int, int]:
        """The height and width before the crop."""
        return _height_and_width(self.resize)

    def measured(self, domains: Sequence[ImageSet]) -> ImageFormat:
        """Return the format with the levels of each domain's deep images, unless it has levels."""
        if self.levels:
            return self
        found = levels_of_domains([_extents(images) for images in domains])
        pairs = [list(pair) if pair and pair[0] < pair[1] else None for pair in found]
        return replace(self, levels=pairs) if any(pairs) else self

    def of_domain(self, domain: int) -> ImageFormat:
        """Return the format that reads one domain's images. Any other reads the target's."""
        return replace(self, levels=self._levels(domain)) if self.levels else self

    def read(self, source: str | bytes) -> Tensor:
        """Decode and resize a file, given as a path or as its contents, to uint8 (3, H, W)."""
        return self.resized(self.decode(source))

    def decode(self, source: str | bytes) -> Picture:
        """Decode a file, in no more detail than this format needs."""
        with closing(open_image(source)) as file:
            return file.decode(2 * max(self.frame))

    def resized(self, picture: Picture | Image.Image) -> Tensor:
        """Resize a decoded image to uint8 (3, H, W)."""
        picture = picture if isinstance(picture, Picture) else Picture.of(picture)
        with unreadable_on_error():  # not every mode converts
            image, size = picture.rgb(self._levels(-1)), self.frame[::-1]
        resampling = Image.Resampling[self.interpolation.upper()]
        if self.fit == 'squash':
            image = image.resize(size, resampling)
        elif self.fit == 'crop':
            image = ImageOps.fit(image, size, resampling)
        else:
            image = _padded(image, size, resampling)
        return torch.from_numpy(np.array(image)).permute(2, 0, 1)

    def centre_crop(self, pixels: Tensor) -> Tensor:
        """Return the one crop on which models are scored."""
        return self.ten_crop(pixels, 0)

    def ten_crop(self, pixels: Tensor, number: int) -> Tensor:
        """Return the centre (0) or a corner (1 to 4), or the mirror image of one (5 to 9)."""
        down, across = self._slack
        places = (down // 2, across // 2), (0, 0), (0, across), (down, 0), (down, across)
        crop = self._crop(pixels, *places[number % 5])
        return crop.flip(2) if number >= 5 else crop

    def random_crop(self, pixels: Tensor) -> Tensor:
        """Return a crop placed by torch's global generator."""
        top, left = (int(torch.randint(slack + 1, ())) for slack in self._slack)
        return self._crop(pixels, top, left)

    def _crop(self, pixels: Tensor, top: int, left: int) -> Tensor:
        height, width = self.size
        return pixels[:, top : top + height, left : left + width]

    @property
    def _slack(self) -> list[int]:
        return [whole - crop for whole, crop in zip(self.frame, self.size, strict=True)]

    @property
    def _pairs(self) -> Sequence[Any]:
        one_pair = not self.levels or isinstance(self.levels[0], int | float)
        return [self.levels] if one_pair else self.levels or ()

    def _levels(self, domain: int) -> Levels | None:
        pair = self._pairs[min(domain, len(self._pairs) - 1)]
        return (pair[0], pair[1]) if pair else None


def stack_images(rows: Sequence[Tensor]) -> Tensor:
    """Stack rows into a batch; images and feature maps come out channels-last."""
    if rows[0].ndim != 3:
        return torch.stack(list(rows))
    return torch.stack([row.permute(1, 2, 0) for row in rows]).permute(0, 3, 1, 2)


def _height_and_width(size: int | Sequence[int]) -> tuple[int, int]:
    match size:
        case int(side):
            return side, side
        case [int(height), int(width)]:
            return height, width
    raise ValueError(f'a size is a whole number or [height, width], not {size!r}')


def _padded(image: Image.Image, size: tuple[int, int], resampling: Image.Resampling) -> Image.Image:
    """As `ImageOps.pad`, which fails on a strip so thin that it would be under a pixel high."""
    scale = min(size[0] / image.width, size[1] / image.height)
    width, height = (max(round(side * scale), 1) for side in image.size)
    padded = Image.new('RGB', size, _PADDING)
    corner = round((size[0] - width) / 2), round((size[1] - height) / 2)
    padded.paste(image.resize((width, height), resampling), corner)
    return padded


def _extents(images: ImageSet) -> list[Levels]:
    sample, found = images.sample(_IMAGES_MEASURED), []
    for row in range(len(sample)):
        with suppress(UnreadableImage), closing(open_image(sample.path(row))) as file:
            if file.is_deep:
                found.append(extent(np.asarray(file.decode().pixels)))
    return found
