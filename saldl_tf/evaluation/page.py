"""The parts of a self-contained HTML page. Every text that enters here is escaped."""

import base64
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from saldl_tf.errors import InputError
from saldl_tf.files.atomic import atomic_write
from saldl_tf.files.page import Page
from saldl_tf.files.samples import convert

_START = b'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="saldl-tf">'
_LARGEST_VIEW = (768, 640)


def check_free(path: Path) -> None:
    """A report may replace an earlier report, and nothing else."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: expected the report's name to end in .html")
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(_START)) != _START:
                raise InputError(f"{path}: exists, and is not one of our reports; name another")


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    style, script = (Path(__file__).with_suffix(suffix).read_text() for suffix in (".css", ".js"))
    head = f"<title>{_text(title)}</title><style>{style}</style>"
    with atomic_write(path) as file:
        file.write(
            _START + f"{head}<h1>{_text(title)}</h1>{''.join(parts)}<script>{script}</script></html>".encode()
        )


def section(title: str, note: str, *parts: str) -> str:
    return f"<section><h2>{_text(title)}</h2><p>{_text(note)}</p>{''.join(parts)}</section>"


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
    )
    return f'<div class="wide"><table>{"".join(lines)}</table></div>'


def picture(image: Image.Image | np.ndarray, description: str, zoom: int = 1) -> str:
    """Each of its pixels covers `zoom` x `zoom` of the screen's, since resampled dots show moire."""
    if isinstance(image, np.ndarray):
        image = Page(np.ascontiguousarray(np.atleast_3d(image))).image()
    (image.convert("RGB") if image.mode == "CMYK" else image).save(
        data := io.BytesIO(), "PNG", compress_level=3
    )
    source = _embedded("png", data.getvalue())
    return (
        f'<img class="true" style="--pixels:{image.width * zoom}" alt="{_text(description)}" src="{source}">'
    )


def chart(svg: bytes, description: str) -> str:
    return f'<img class="chart" alt="{_text(description)}" src="{_embedded("svg+xml", svg)}">'


def strip(pictures: Mapping[str, np.ndarray], zoom: int = 1) -> str:
    figures = (
        f"<figure>{picture(pixels, caption, zoom)}<figcaption>{_text(caption)}</figcaption></figure>"
        for caption, pixels in pictures.items()
    )
    return f'<div class="strip">{"".join(figures)}</div>'


def slider(before: Image.Image | np.ndarray, after: Image.Image | np.ndarray) -> str:
    handle = '<input type="range" min="0" max="100" value="50" aria-label="before and after">'
    pictures = picture(after, "after") + picture(before, "before")
    return f'<div class="wide"><div class="slider">{pictures}{handle}</div></div>'


def busiest_window(plane: np.ndarray, width: int, height: int) -> tuple[slice, slice]:
    """Of about 8 x 8 windows on an `[H, W]` plane, the one with the greatest sum."""
    tops, lefts = (
        np.unique(np.linspace(0, max(0, n - side), 8).astype(int))
        for n, side in zip(plane.shape, (height, width), strict=True)
    )
    windows = [(slice(top, top + height), slice(left, left + width)) for top in tops for left in lefts]
    return max(windows, key=lambda window: float(plane[window].sum()))


def before_and_after(name: str, note: str, before: Page, after: Page) -> str:
    """A slider over a page, or over the part of a large page that changed most."""
    height, width = before.pixels.shape[:2]
    across, down = _LARGEST_VIEW
    old, new = (convert(page.pixels[::8, ::8, 0], np.float32) for page in (before, after))
    new = new if new.shape == old.shape else 0 * old  # A BMP or GIF is stored as it displays.
    rows, columns = busiest_window(np.abs(old - new), across // 8, down // 8)
    window = np.s_[8 * rows.start : 8 * rows.stop, 8 * columns.start : 8 * columns.stop]
    if width > across or height > down:
        note += f". A part of {width}x{height} is shown."
    views = (
        Page(
            page.pixels[window], None if page.alpha is None else page.alpha[window], metadata=page.metadata
        ).displayed()
        for page in (before, after)
    )
    return section(name, note, slider(*views))


def _embedded(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _text(text: str) -> str:
    return html.escape(text.encode(errors="backslashreplace").decode())
