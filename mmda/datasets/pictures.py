"""A decoded image, and how it becomes upright 8-bit RGB."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image

from mmda.datasets.levels import Levels, levels_of_image, to_bytes

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_MOST_PIXELS_COPIED, _LEAST_SIDE_KEPT, _PIXELS_IN_A_STRIP = 2**25, 2048, 2**22


@dataclass(frozen=True)
class Picture:
    """The pixels of one image, as its file or its owner holds them.

    Attributes:
        pixels: An 8-bit Pillow image, or values of any type, (H, W) or (H, W, 3).
        opacity: For values, how opaque each is, on the scale of its own type.
        orientation: EXIF's number for the turn that sets it upright.
        inverted: Whether low values are white.
        levels: The values' black and white, if they are known without measuring.
        omitted: Says which pages, frames or bands are not here, if any.
    """

    pixels: Image.Image | np.ndarray
    opacity: np.ndarray | None = None
    orientation: object = 1
    inverted: bool = False
    levels: Levels | None = None
    omitted: str = ''

    @classmethod
    def of(cls, image: Image.Image, omitted: str = '') -> Picture:
        """Decode a Pillow image."""
        image.load()
        pixels = np.asarray(image) if image.mode[0] in 'IF' else image
        return cls(pixels, orientation=orientation_of(image), omitted=omitted)

    def rgb(self, domain: Levels | None = None) -> Image.Image:
        """Return it as a viewer shows it, transparency over white; `domain` scales deep values."""
        image = self.pixels
        if isinstance(image, np.ndarray):
            image = Image.fromarray(self._bytes(image, domain))
            if self.opacity is not None:
                kind = self.opacity.dtype
                opaque = 1 if kind.kind in 'fb' else np.iinfo(kind).max
                image.putalpha(Image.fromarray(to_bytes(self.opacity, (0, opaque))))
        turn = _TURNS.get(self.orientation) if isinstance(self.orientation, int) else None
        copied = turn is not None or image.mode != 'RGB' or image.has_transparency_data
        huge = copied and image.width * image.height > _MOST_PIXELS_COPIED
        image = _shrunk_in_strips(image) if huge else _over_white(image)
        return image if turn is None else image.transpose(turn)

    def _bytes(self, values: np.ndarray, domain: Levels | None) -> np.ndarray:
        if values.dtype != np.uint8:
            known = None if domain else self.levels
            values = to_bytes(values, known or levels_of_image(values, domain))
        return 255 - values if self.inverted else values


def orientation_of(image: Image.Image) -> object:
    """Read one EXIF tag, so that a fault in the others does no harm."""
    with suppress(Exception):
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _over_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new('RGBA', image.size, 'white')
        image = Image.alpha_composite(white, image.convert('RGBA'))
    return image if image.mode == 'RGB' else image.convert('RGB')


def _shrunk_in_strips(image: Image.Image) -> Image.Image:
    """Convert a huge image without a second copy of it in memory."""
    across, down = (max(side // _LEAST_SIDE_KEPT, 1) for side in image.size)
    small = Image.new('RGB', (-(-image.width // across), -(-image.height // down)))
    rows = down * max(_PIXELS_IN_A_STRIP // (image.width * down), 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        small.paste(_over_white(strip).reduce((across, down)), (0, top // down))
    return small
