"""Gathers a PDF's images into the pictures that a reader sees: strips are joined, and masks are added."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pikepdf
from pikepdf import Name

from saldl_tf.files.formats.pdf.drawing import Draw, draws, is_stream
from saldl_tf.files.formats.pdf.images import (
    decode_image,
    has_one_bit,
    is_stencil,
    kind_of_samples,
    photographic_filter,
)
from saldl_tf.files.formats.pdf.inline import InlineImages
from saldl_tf.files.page import MAX_PIXELS, Metadata, Page, Place

_SMALLEST_INLINE_BYTES = 256  # Smaller ones, unless they are strips, are letters and rules.
_SLACK = 0.75  # Pixels by which strips may miss each other, as their places are rounded.

Stack = tuple[Draw, ...]
"""The draws of one picture, from the top down."""


@dataclasses.dataclass(frozen=True)
class Figure:
    """One picture, and each place where it is drawn.

    Attributes:
        mask: the key in the image of the 1-bit mask that is the picture, as in a mixed-raster page.
        shared: whether one of its images is also part of another figure.
    """

    stacks: list[Stack]
    mask: Name | None = None
    shared: bool = False

    @property
    def images(self) -> list[pikepdf.Object]:
        return [draw.image[self.mask] if self.mask else draw.image for draw in self.stacks[0]]

    def __str__(self) -> str:
        first = self.stacks[0][0]
        return f"page {first.page}: {'the mask of ' * bool(self.mask)}image {first.name}"

    def decode(self) -> Page:
        """A mask is black where it paints."""
        page, *rest = parts = [decode_image(image) for image in self.images]
        if rest:
            damage = next((part.damage for part in parts if part.damage), None)
            page = Page(np.vstack([part.pixels for part in parts]), None, page.bilevel, damage=damage)
        area = max(sum(draw.area for draw in stack) for stack in self.stacks)
        dpi = 72 * math.sqrt(page.pixels[..., 0].size / area) if area else 0
        return dataclasses.replace(
            page,
            pixels=~page.pixels if self.mask == Name.SMask else page.pixels,
            metadata=Metadata(dpi=(dpi, dpi), drawn_dpi=dpi) if dpi else Metadata(),
            place=Place(self.stacks[0][0].page),
        )


def find_figures(pdf: pikepdf.Pdf, inline: InlineImages) -> list[Figure]:
    """Each once, in the order of the pages."""
    grouped: dict[tuple[tuple[int, int], ...], list[Stack]] = {}
    for stack in (stack for canvas in draws(pdf) for stack in _stacks(canvas)):
        image = stack[0].image
        if len(stack) > 1 or image not in inline or len(image.read_raw_bytes()) >= _SMALLEST_INLINE_BYTES:
            grouped.setdefault(tuple(draw.image.objgen for draw in stack), []).append(stack)
    uses = Counter(image for key in grouped for image in set(key))
    figures = []
    for key, stacks in grouped.items():
        figures.append(Figure(stacks, shared=any(uses[image] > 1 for image in key)))
        if mask := _mixed_raster_mask(stacks[0][0].image):
            figures.append(Figure(stacks, mask))
    return figures


def size_of(image: pikepdf.Object) -> tuple[int, int]:
    """Width and height; 1 for one that is malformed."""
    sides = (image.get(side) for side in (Name.Width, Name.Height))
    width, height = (max(1, side) if isinstance(side, int) else 1 for side in sides)
    return width, height


def _mixed_raster_mask(image: pikepdf.Object) -> Name | None:
    """There the mask has the detail, and the image is only its ink: coarser, or lossy."""
    key = Name.SMask if is_stream(image.get(Name.SMask)) else Name.Mask
    mask = image.get(key)
    if not is_stream(mask) or not has_one_bit(mask) or Name.Matte in mask:
        return None
    return key if size_of(image) < size_of(mask) or photographic_filter(image) else None


def _stacks(canvas: list[Draw]) -> Iterator[Stack]:
    """Runs of draws that lie edge to edge, downwards or upwards."""
    run: list[Draw] = []
    downwards, pixels = True, 0
    for draw in canvas:
        pixels += (own := math.prod(size_of(draw.image)))
        joins = False
        if run and pixels <= MAX_PIXELS and _are_alike(run[-1], draw):
            downwards = _is_above(run[-1], draw) if len(run) == 1 else downwards
            joins = _is_above(run[-1], draw) if downwards else _is_above(draw, run[-1])
        if run and not joins:
            yield tuple(run if downwards else run[::-1])
            run, pixels = [], own
        run.append(draw)
    if run:
        yield tuple(run if downwards else run[::-1])


def _are_alike(one: Draw, other: Draw) -> bool:
    def traits(draw: Draw) -> tuple[object, ...]:
        paint = draw.state.paint if is_stencil(draw.image) else None
        return (
            size_of(draw.image)[0],
            kind_of_samples(draw.image),
            paint,
            draw.state.effects,
            draw.layers,
        )

    masked = any(key in draw.image for draw in (one, other) for key in (Name.Mask, Name.SMask))
    return not masked and traits(one) == traits(other)


def _is_above(upper: Draw, lower: Draw) -> bool:
    """Whether the corners of `lower` are where the next rows of `upper` would be."""
    (width, rows), more = size_of(upper.image), size_of(lower.image)[1]
    if not upper.area:
        return False
    relative = lower.state.matrix @ upper.state.matrix.inverse()
    for corner, (x, y) in {(0, 1): (0, 0), (1, 1): (1, 0), (0, 0): (0, -more / rows)}.items():
        across, up = relative.transform(corner)
        # The far edge shows the rounding of the first strip's height, magnified.
        if abs(across - x) * width > _SLACK or abs(up - y) * rows > _SLACK * (1 + abs(y) / 8):
            return False
    return True
