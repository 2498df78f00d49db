"""Puts new pixels in the place of a PDF's figures, in as few bytes as their kind allows."""

import numpy as np
import pikepdf
from pikepdf import Matrix, Name

from saldl_tf.files.formats.pdf.coding import Coded, flate, jpeg, like_jpeg, like_jpeg_2000, one_bit
from saldl_tf.files.formats.pdf.drawing import Draw
from saldl_tf.files.formats.pdf.editing import Editor, Ink, image_ink, paint_ink
from saldl_tf.files.formats.pdf.figures import Figure
from saldl_tf.files.formats.pdf.images import (
    describe_replacement,
    drop_applied_decode,
    has_one_bit,
    is_indexed,
    is_stencil,
    photographic_filter,
    unwrapped,
    zero_samples,
)
from saldl_tf.files.formats.pdf.patches import Patch, find_patches
from saldl_tf.files.formats.pdf.spool import Spool
from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert

_SMALL_PIXELS, _ALL_PICTURE = 300_000, 0.75
"""A 1-bit image that is small, and of which this share is restored, is no page: it is replaced whole."""

_INSET = 0.01
"""In pixels. Viewers round an image's edges outwards, so one that is a hair too large gains a row."""


class Replacer:
    """The changes to one document."""

    def __init__(self, pdf: pikepdf.Pdf, spool: Spool, *, lossless: bool) -> None:
        self._pdf, self._spool, self._lossless = pdf, spool, lossless
        self._editor = Editor(pdf)
        self._copies: dict[tuple[int, int], pikepdf.Object] = {}
        self._retired: list[Draw] = []

    def replace(self, figure: Figure, old: Page, pixels: np.ndarray) -> None:
        """`pixels` have the shape of the old ones."""
        changed = _differences(old.pixels, pixels)
        patches = self._patches(figure, old, changed)
        if figure.mask:
            self._replace_mask(figure, old, pixels, patches)
        elif patches:
            self._overlay(figure, old, pixels, patches)
        elif is_stencil(figure.images[0]):
            self._redraw(figure, self._paint(figure, ~pixels, flate(~pixels)), retire=True)
        else:
            coded, image = self._coded(figure, pixels, changed), self._own(figure)
            describe_replacement(image, pixels)
            self._spool.fill(image, coded)
            if old.alpha is not None and Name.SMask not in image:
                alpha = old.alpha[..., None]
                image.SMask = self._image(alpha, flate(alpha), ColorSpace=Name.DeviceGray)

    def finish(self) -> None:
        self._editor.apply(self._retired)

    def _replace_mask(self, figure: Figure, old: Page, pixels: np.ndarray, patches: list[Patch]) -> None:
        """The image is drawn twice: through what is left of its 1-bit mask, and through the patches."""
        image = self._own(figure)
        for key in (Name.Mask, Name.SMask):
            if key in image:
                del image[key]
        if not patches:
            image.SMask = self._image(pixels, flate(~pixels), ColorSpace=Name.DeviceGray)
            return
        covered, soft = np.zeros(pixels.shape[:2], bool), self._copy(image)
        paints = old.pixels[..., 0] == 0
        for patch in patches:
            covered[patch.window] |= patch.covers
            paints[patch.window] &= ~patch.hidden()
        coverage = ~pixels * covered[..., None]
        soft.SMask = self._image(pixels, jpeg(coverage, covered), ColorSpace=Name.DeviceGray)
        image.Mask = self._image(pixels, one_bit(paints), ImageMask=True)
        self._redraw(figure, image_ink(self._pdf, image) + image_ink(self._pdf, soft))

    def _coded(self, figure: Figure, pixels: np.ndarray, changed: np.ndarray) -> Coded:
        filters = {str(photographic_filter(image)) for image in figure.images}
        if self._lossless or pixels.itemsize > 1 or len(filters) > 1 or is_indexed(figure.images[0]):
            return flate(pixels)
        coder = {"/DCTDecode": like_jpeg, "/JPXDecode": like_jpeg_2000}.get(filters.pop())
        if not coder:
            return flate(pixels)
        return coder(b"".join(map(unwrapped, figure.images)), pixels, changed)

    def _patches(self, figure: Figure, old: Page, changed: np.ndarray) -> list[Patch]:
        """None unless it is a 1-bit page."""
        image = figure.images[0]
        if self._lossless or not has_one_bit(image) or Name.Mask in image or Name.SMask in image:
            return []
        if not (old.bilevel or is_indexed(image)):
            return []
        patches = find_patches(changed, with_rim=bool(figure.mask) or is_stencil(image))
        boxes = sum(patch.covers.size for patch in patches)
        return [] if changed.size <= _SMALL_PIXELS and boxes >= _ALL_PICTURE * changed.size else patches

    def _overlay(self, figure: Figure, old: Page, pixels: np.ndarray, patches: list[Patch]) -> None:
        """The dots under the patches are cleared, since they are most of a 1-bit page's bytes."""
        source = figure.images[0]
        stencil, ink = is_stencil(source), Ink()
        zeros = zero_samples(source, old.pixels)
        for patch in patches:
            zeros[patch.window] &= ~patch.hidden()
            ink += self._patch_ink(figure, patch, pixels).moved(_place(patch, *zeros.shape))
        cleared = one_bit(zeros)
        needed = stencil or len(figure.images) > 1
        base = self._own(figure)
        if needed or len(cleared.data) < len(source.read_raw_bytes()):  # JBIG2 may be smaller as it is.
            drop_applied_decode(base)
            self._spool.fill(base, cleared)
        self._redraw(figure, image_ink(self._pdf, base) + ink)

    def _patch_ink(self, figure: Figure, patch: Patch, page: np.ndarray) -> Ink:
        source = figure.images[0]
        if is_stencil(source):
            coverage = ~page[patch.window] * patch.covers[..., None]
            return self._paint(figure, coverage, jpeg(coverage, patch.covers))
        pixels = patch.pixels(page)
        kept = {key[1:]: source[key] for key in ("/ColorSpace", "/Decode", "/Intent", "/OC") if key in source}
        image = self._image(pixels, jpeg(pixels, patch.covers), **kept)
        describe_replacement(image, pixels)
        if not patch.covers.all():
            image.Mask = self._image(patch.covers, one_bit(patch.covers), ImageMask=True)
        return image_ink(self._pdf, image)

    def _paint(self, figure: Figure, coverage: np.ndarray, coded: Coded) -> Ink:
        image = self._image(coverage, coded, ColorSpace=Name.DeviceGray)
        return paint_ink(self._pdf, image, figure.images[0].get(Name.OC))

    def _image(self, pixels: np.ndarray, coded: Coded, **fields: object) -> pikepdf.Object:
        image = self._pdf.make_stream(
            b"", Type=Name.XObject, Subtype=Name.Image, Width=pixels.shape[1], Height=len(pixels), **fields
        )
        self._spool.fill(image, coded)
        return image

    def _own(self, figure: Figure) -> pikepdf.Object:
        """The image to change: the figure's, or else a new one that is drawn in its place."""
        stack = figure.stacks[0]
        first = stack[0].image
        if len(stack) == 1 and not figure.shared:
            return first
        if len(stack) == 1 and first.objgen in self._copies:  # An image and its mask are two figures.
            return self._copies[first.objgen]
        image = self._copy(first)
        if len(stack) == 1:
            self._copies[first.objgen] = image
        else:
            image.Height = sum(int(draw.image.Height) for draw in stack)
        self._redraw(figure, image_ink(self._pdf, image), retire=True)
        return image

    def _copy(self, image: pikepdf.Object) -> pikepdf.Object:
        fields = {key: value for key, value in image.items() if key != "/Length"}
        return self._pdf.make_stream(image.read_raw_bytes(), fields)

    def _redraw(self, figure: Figure, ink: Ink, *, retire: bool = False) -> None:
        for stack in figure.stacks:
            self._editor.redraw(stack, ink)
            self._retired += stack if retire and not figure.shared else ()


def _place(patch: Patch, height: int, width: int) -> Matrix:
    """Within the unit square of its page, whose first row is at the top."""
    (top, bottom), (left, right) = ((span.start + _INSET, span.stop - _INSET) for span in patch.window)
    return Matrix((right - left) / width, 0, 0, (bottom - top) / height, left / width, 1 - bottom / height)


def _differences(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`[H, W]` bool. The two may differ in depth."""
    return np.logical_or.reduce([convert(old[..., n], new.dtype) != new[..., n] for n in range(old.shape[2])])
