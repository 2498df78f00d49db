"""Changes what a PDF's pages and forms draw."""

import dataclasses
import itertools
import zlib
from collections.abc import Sequence

import pikepdf
from pikepdf import Dictionary, Matrix, Name

from saldl_tf.files.formats.pdf.drawing import Draw, is_stream
from saldl_tf.files.formats.pdf.figures import Stack

OUR_PREFIX = "/Saldl"


@dataclasses.dataclass(frozen=True)
class Ink:
    """Content that fills the unit square, and the resources that it names, by their group and name."""

    content: bytes = b""
    resources: tuple[tuple[Name, str, pikepdf.Object], ...] = ()

    def __add__(self, other: Ink) -> Ink:
        return Ink(self.content + b"\n" + other.content, self.resources + other.resources)

    def moved(self, matrix: Matrix) -> Ink:
        numbers = " ".join(f"{value:.10f}" for value in matrix.shorthand).encode()
        return Ink(b"q %s cm %s Q" % (numbers, self.content), self.resources)


def image_ink(pdf: pikepdf.Pdf, image: pikepdf.Object) -> Ink:
    name = _name(pdf, image)
    return Ink(f"{name} Do".encode(), ((Name.XObject, name, image),))


def paint_ink(pdf: pikepdf.Pdf, coverage: pikepdf.Object, layer: pikepdf.Object | None) -> Ink:
    """A stencil has one bit, so the current paint is laid through a soft mask instead."""
    mask = pdf.make_stream(
        b"/Coverage Do",
        Type=Name.XObject,
        Subtype=Name.Form,
        BBox=[0, 0, 1, 1],
        Group=Dictionary(S=Name.Transparency, CS=Name.DeviceGray),
        Resources=Dictionary(XObject=Dictionary(Coverage=coverage)),
    )
    name, state = _name(pdf, mask), Dictionary(SMask=Dictionary(S=Name.Luminosity, G=mask))
    fill, resources = f"q {name} gs 0 0 1 1 re f Q", ((Name.ExtGState, name, state),)
    if layer is None:
        return Ink(fill.encode(), resources)
    return Ink(f"/OC {name} BDC {fill} EMC".encode(), (*resources, (Name.Properties, name, layer)))


def _name(pdf: pikepdf.Pdf, item: pikepdf.Object) -> str:
    """Saving renumbers the objects, so the trailer keeps it apart from those of an earlier run."""
    return f"{OUR_PREFIX}{item.objgen[0]}.{zlib.crc32(pdf.trailer.unparse()):08x}"


class Editor:
    """Collects the changes, so that each canvas is written once."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._canvases: dict[tuple[int, int], tuple[Draw, dict[int, Ink]]] = {}

    def redraw(self, stack: Stack, ink: Ink) -> None:
        """Draws `ink` in place of an image, or over all the strips of one."""
        top, bottom = stack[0].state.matrix, stack[-1].state.matrix
        up = top.c + top.e - bottom.e, top.d + top.f - bottom.f
        whole = Matrix(bottom.a, bottom.b, *up, bottom.e, bottom.f)
        first, one_clip = min(draw.index for draw in stack), len({draw.state.clip for draw in stack}) == 1
        edits = self._canvases.setdefault(stack[0].canvas.objgen, (stack[0], {}))[1]
        for draw in stack:
            if len(stack) == 1:
                edits[draw.index] = ink
            elif one_clip and draw.index != first:
                edits[draw.index] = Ink()
            else:
                placed = ink.moved(whole @ draw.state.matrix.inverse())
                edits[draw.index] = placed if one_clip else Ink(b"q 0 0 1 1 re W n") + placed + Ink(b"Q")

    def apply(self, retired: Sequence[Draw]) -> None:
        """`retired` are those whose image is no longer drawn anywhere."""
        for draw in retired:
            if draw.name in draw.resources.XObject:
                del draw.resources.XObject[draw.name]
        for draw, edits in self._canvases.values():
            self._rewrite(draw.canvas, draw.resources, edits)

    def _rewrite(self, canvas: pikepdf.Object, resources: pikepdf.Object, edits: dict[int, Ink]) -> None:
        lines, indices = [], itertools.count()
        for step in pikepdf.parse_content_stream(canvas):
            ink = edits.get(next(indices)) if str(step.operator) == "Do" else None
            if ink is None:
                lines.append(pikepdf.unparse_content_stream([step]))
                continue
            for group, name, item in ink.resources:
                if group not in resources:
                    resources[group] = Dictionary()
                resources[group][name] = item
            lines.append(ink.content)
        content = zlib.compress(b"\n".join(lines))
        if is_stream(canvas):
            canvas.write(content, filter=Name.FlateDecode)
        else:
            canvas.Contents = self._pdf.make_stream(content, Filter=Name.FlateDecode)
