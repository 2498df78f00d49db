"""Replaces the images of a PDF, and leaves its text, vectors and layout alone."""

import contextlib
import dataclasses
import math
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name

from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import Change, decoding
from saldl_tf.files.formats.pdf.images import decode_image, describe_replacement, is_stencil
from saldl_tf.files.formats.pdf.spool import Spool
from saldl_tf.files.page import Metadata, Page, check_pages, check_size

_SMALLEST_INLINE_BYTES = 256


@dataclasses.dataclass(frozen=True)
class _Use:
    """An image, and the page or form that may draw it under `name`, over `area` square points."""

    page: int
    canvas: pikepdf.Object
    resources: pikepdf.Object
    name: str
    image: pikepdf.Object
    area: float

    def decode(self) -> Page:
        page = decode_image(self.image)
        dpi = 72 * math.sqrt(page.pixels[..., 0].size / self.area) if self.area else 0
        return dataclasses.replace(
            page, metadata=Metadata(dpi=(dpi, dpi), drawn_dpi=dpi) if dpi else Metadata()
        )


class PdfFile:
    suffix, animated = ".pdf", False

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as pdf:
            self.count, self.pixels = len(pdf.pages), 0
            check_pages(self.count)
            for use in _uses(pdf):
                sides = (use.image.get(side) for side in (Name.Width, Name.Height))
                width, height = (max(1, side) if isinstance(side, int) else 1 for side in sides)
                check_size(width, height)
                self.pixels = max(self.pixels, width * height)

    def pages(self) -> Iterator[Page]:
        """Each image that can be decoded, once."""
        with self._open() as pdf:
            for uses in _by_image(pdf):
                with contextlib.suppress(InputError), decoding():
                    yield uses[0].decode()

    def rewrite(self, change: Change, file: BinaryIO, stamp: bytes) -> list[str]:
        """Writes the document with each image through `change`. Returns a line for each damaged one."""
        notes = []
        with self._open() as pdf, tempfile.TemporaryFile() as scratch:
            spool = Spool(scratch)
            for uses in _by_image(pdf):
                image = uses[0].image
                try:
                    with decoding():
                        old = uses[0].decode()
                    if is_stencil(image) and any(map(_has_soft_masks, uses)):
                        raise InputError("is a stencil that may be under a soft mask")
                except InputError as error:
                    notes.append(f"page {uses[0].page}: image {uses[0].name} is left as it was: {error}")
                    continue
                if old.damage:
                    notes.append(f"page {uses[0].page}: image {uses[0].name} is damaged: {old.damage}")
                if new := change(old):
                    with decoding():
                        _replace(pdf, spool, uses, np.broadcast_to(new.pixels, old.pixels.shape), old.alpha)
            spool.save(pdf, file, stamp)
        return notes

    def _open(self) -> pikepdf.Pdf:
        with decoding(), contextlib.suppress(pikepdf.PasswordError):
            pdf = pikepdf.open(self._path)
            if not pdf.is_encrypted:
                _check_whole(self._path)
                return pdf
            pdf.close()
        raise InputError("is a locked PDF; remove its password first")


def _check_whole(path: Path) -> None:
    """qpdf opens a cut-off file by rebuilding what is left, which may lack pages."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**16))
        if b"%%EOF" not in file.read():
            raise ValueError("it is cut off")


def _uses(pdf: pikepdf.Pdf) -> Iterator[_Use]:
    """The images of each page, and of the forms, patterns and annotations on it."""
    seen = set()
    for number, page in enumerate(pdf.pages, 1):
        notes = [note for note in page.get(Name.Annots) or [] if isinstance(note, Dictionary)]
        looks = [note.get(Name.AP, {}).get(Name.N) for note in notes]
        pending = [
            (canvas, Dictionary(), _number(page.get(Name.UserUnit)) ** 2)
            for canvas in (page.obj, *filter(_is_stream, looks))
        ]
        while pending:
            canvas, inherited, outer = pending.pop()
            if canvas.objgen in seen:
                continue
            seen.add(canvas.objgen)
            resources = canvas.get(Name.Resources, inherited)
            for name, item, area in _drawn(canvas, resources, outer):
                if item.get(Name.Subtype) == Name.Image:
                    yield _Use(number, canvas, resources, name, item, area)
                else:
                    pending.append((item, resources, area))


def _drawn(
    canvas: pikepdf.Object, resources: pikepdf.Object, outer: float
) -> Iterator[tuple[str, pikepdf.Object, float]]:
    """The images, forms and patterns that a canvas names, and the area of a unit square where it is largest.

    Its resources may be those of the whole file.
    """
    groups = {"Do": resources.get(Name.XObject), "scn": resources.get(Name.Pattern)}
    if not any(groups.values()):
        return
    areas = [outer * _area(canvas.get(Name.Matrix, (1, 0, 0, 1, 0, 0)))]
    named: dict[tuple[str, str], float] = {}
    for step in pikepdf.parse_content_stream(canvas, "Do scn q Q cm"):
        operator = str(step.operator)
        if operator == "q":
            areas.append(areas[-1])
        elif operator == "Q" and len(areas) > 1:
            areas.pop()
        elif operator == "cm":
            areas[-1] *= _area(step.operands)
        elif step.operands and isinstance(name := step.operands[-1], Name):
            named[operator, str(name)] = max(areas[-1], named.get((operator, str(name)), 0))
    for (operator, name), area in named.items():
        if _is_stream(item := (groups[operator] or {}).get(name)):
            yield name, item, area


def _area(matrix: Any) -> float:
    """By how much a transformation multiplies areas; 1 for a malformed one, which viewers skip."""
    try:
        a, b, c, d, _, _ = map(float, matrix)
    except (TypeError, ValueError):
        return 1
    return abs(a * d - b * c)


def _number(value: Any) -> float:
    return float(value) if isinstance(value, (int, Decimal)) else 1


def _by_image(pdf: pikepdf.Pdf) -> list[list[_Use]]:
    for page in pdf.pages:
        page.externalize_inline_images(_SMALLEST_INLINE_BYTES)
    grouped: dict[tuple[int, int], list[_Use]] = {}
    for use in _uses(pdf):
        grouped.setdefault(use.image.objgen, []).append(use)
    return [sorted(uses, key=lambda use: -use.area) for uses in grouped.values()]


def _is_stream(item: object) -> bool:
    return isinstance(item, pikepdf.Stream)


def _has_soft_masks(use: _Use) -> bool:
    states = use.resources.get(Name.ExtGState, {}).items()
    return any(isinstance(state.get(Name.SMask), Dictionary) for name, state in states if "Saldl" not in name)


def _replace(
    pdf: pikepdf.Pdf, spool: Spool, uses: list[_Use], pixels: np.ndarray, alpha: np.ndarray | None
) -> None:
    def grey_image(plane: np.ndarray) -> pikepdf.Object:
        new = pdf.make_stream(
            b"", Type=Name.XObject, Subtype=Name.Image, Width=plane.shape[1], Height=len(plane)
        )
        describe_replacement(new, plane)
        spool.fill(new, plane)
        return new

    image = uses[0].image
    if is_stencil(image):
        _paint_through(pdf, uses, grey_image(~pixels))  # Black is where it paints.
        return
    describe_replacement(image, pixels)
    spool.fill(image, pixels)
    if alpha is not None and Name.SMask not in image:
        image.SMask = grey_image(alpha[..., None])


def _paint_through(pdf: pikepdf.Pdf, uses: list[_Use], coverage: pikepdf.Object) -> None:
    """A stencil has one bit, so where it was drawn the current paint is laid through a soft mask instead."""
    mask = pdf.make_stream(
        b"/Coverage Do",
        Type=Name.XObject,
        Subtype=Name.Form,
        BBox=[0, 0, 1, 1],
        Group=Dictionary(S=Name.Transparency, CS=Name.DeviceGray),
        Resources=Dictionary(XObject=Dictionary(Coverage=coverage)),
    )
    state, state_name = Dictionary(SMask=Dictionary(S=Name.Luminosity, G=mask)), f"/Saldl{mask.objgen[0]}"
    fill, layer = f"q {state_name} gs 0 0 1 1 re f Q", uses[0].image.get(Name.OC)
    fill = fill if layer is None else f"/OC {state_name} BDC {fill} EMC"
    filling = pikepdf.parse_content_stream(pdf.make_stream(fill.encode()))
    for use in uses:
        steps = pikepdf.parse_content_stream(use.canvas)
        draws = [str(step.operator) == "Do" and step.operands[0] == Name(use.name) for step in steps]
        for group, item in ((Name.ExtGState, state), (Name.Properties, layer)):
            if item is not None:
                use.resources[group] = use.resources.get(group, Dictionary())
                use.resources[group][state_name] = item
        content = pikepdf.unparse_content_stream(
            [new for step, draw in zip(steps, draws, strict=True) for new in (filling if draw else [step])]
        )
        if _is_stream(use.canvas):
            use.canvas.write(content)
        else:
            use.canvas.Contents = pdf.make_stream(content)
