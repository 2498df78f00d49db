"""Finds where a PDF draws its images."""

import dataclasses
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pikepdf
from pikepdf import Dictionary, Matrix, Name

_PAINT = ("g", "rg", "k", "cs", "sc", "scn")
_OPERATORS = " ".join(["Do q Q cm gs W W* BDC BMC EMC", *_PAINT])


@dataclasses.dataclass(frozen=True)
class State:
    """What decides how an image is drawn. The last three only tell two states apart."""

    matrix: Matrix
    clip: int = 0
    paint: bytes = b""
    effects: bytes = b""


@dataclasses.dataclass(frozen=True)
class Draw:
    """One `Do` of an image.

    Attributes:
        canvas: the page, form or pattern whose content it is in.
        index: of this `Do` among those of the canvas.
        layers: the optional content that it is in.
        area: that the image covers on the page, in square points.
    """

    page: int
    canvas: pikepdf.Object
    resources: pikepdf.Object
    index: int
    name: str
    image: pikepdf.Object
    state: State
    layers: tuple[bytes, ...]
    area: float


def draws(pdf: pikepdf.Pdf) -> Iterator[list[Draw]]:
    """Those of each page, and of each form, pattern and annotation on it."""
    parsed: dict[tuple[int, int], list[Draw]] = {}
    for number, page in enumerate(pdf.pages, 1):
        notes = [note for note in page.get(Name.Annots) or [] if isinstance(note, Dictionary)]
        looks = [note.get(Name.AP, {}).get(Name.N) for note in notes]
        unit = page.get(Name.UserUnit)
        scale = float(unit) ** 2 if isinstance(unit, int | Decimal) else 1
        pending = [(canvas, Dictionary(), scale) for canvas in (page.obj, *filter(is_stream, looks))]
        seen = set()
        while pending:
            canvas, inherited, outer = pending.pop()
            if canvas.objgen in seen:
                continue
            seen.add(canvas.objgen)
            if canvas.objgen not in parsed:
                parsed[canvas.objgen] = list(_parse(canvas, canvas.get(Name.Resources, inherited)))
            found = [dataclasses.replace(d, page=number, area=outer * d.area) for d in parsed[canvas.objgen]]
            yield [draw for draw in found if _is_image(draw.image)]
            inner = sorted((draw for draw in found if not _is_image(draw.image)), key=lambda draw: draw.area)
            pending += [(draw.image, draw.resources, draw.area) for draw in inner]


def is_stream(item: object) -> bool:
    return isinstance(item, pikepdf.Stream)


def _is_image(item: pikepdf.Object) -> bool:
    return item.get(Name.Subtype) == Name.Image


def _parse(canvas: pikepdf.Object, resources: pikepdf.Object) -> Iterator[Draw]:
    """The images, forms and patterns that a canvas draws. Its resources may be those of the whole file."""
    groups = {"Do": resources.get(Name.XObject), "scn": resources.get(Name.Pattern)}
    if not any(groups.values()):
        return
    states, index = [State(_matrix(canvas.get(Name.Matrix)))], -1
    marks: list[bytes] = []
    for place, step in enumerate(pikepdf.parse_content_stream(canvas, _OPERATORS)):
        operator, state = str(step.operator), states[-1]
        if operator == "q":
            states.append(state)
        elif operator == "Q":
            states = states[:-1] or states
        elif operator == "cm":
            states[-1] = dataclasses.replace(state, matrix=_matrix(step.operands) @ state.matrix)
        elif operator in ("W", "W*"):
            states[-1] = dataclasses.replace(state, clip=place + 1)
        elif operator in ("gs", *_PAINT):
            field = "effects" if operator == "gs" else "paint"
            states[-1] = dataclasses.replace(state, **{field: pikepdf.unparse_content_stream([step])})
        elif operator in ("BDC", "BMC"):
            optional = step.operands and step.operands[0] == Name.OC
            marks.append(pikepdf.unparse_content_stream([step]) if optional else b"")
        elif operator == "EMC":
            del marks[-1:]
        index += operator == "Do"
        named = operator in groups and step.operands and isinstance(name := step.operands[-1], Name)
        if named and is_stream(item := (groups[operator] or {}).get(name)):
            area = abs(state.matrix.a * state.matrix.d - state.matrix.b * state.matrix.c)
            yield Draw(0, canvas, resources, index, str(name), item, state, tuple(filter(None, marks)), area)


def _matrix(values: Any) -> Matrix:
    """One that changes nothing for a malformed one, which viewers skip."""
    try:
        a, b, c, d, e, f = map(float, values)
    except TypeError, ValueError:
        return Matrix()
    return Matrix(a, b, c, d, e, f)
