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

_START = b'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="saldl-tf">'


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
    head = f"<title>{text(title)}</title><style>{style}</style>"
    with atomic_write(path) as file:
        file.write(
            _START + f"{head}<h1>{text(title)}</h1>{''.join(parts)}<script>{script}</script></html>".encode()
        )


def section(title: str, note: str, *parts: str) -> str:
    return f"<section><h2>{text(title)}</h2><p>{text(note)}</p>{''.join(parts)}</section>"


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{tag}>{text(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
    )
    return f'<div class="wide"><table>{"".join(lines)}</table></div>'


def picture(image: Image.Image | np.ndarray, description: str, zoom: int = 1) -> str:
    """Each of its pixels covers `zoom` x `zoom` of the screen's, since resampled dots show moire."""
    if isinstance(image, np.ndarray):
        image = Page(np.ascontiguousarray(np.atleast_3d(image))).image()
    return true_pixels(encoded(image), image.size, description, zoom)


def encoded(image: Image.Image) -> bytes:
    """Lossless WebP, which is smaller than PNG."""
    image.save(data := io.BytesIO(), "WEBP", lossless=True, method=1, quality=20)
    return data.getvalue()


def true_pixels(data: bytes, size: tuple[int, int], description: str, zoom: int = 1) -> str:
    """As `picture`, for one that is `encoded` already."""
    return (
        f'<img class="true" loading="lazy" width="{size[0]}" height="{size[1]}" '
        f'style="--pixels:{size[0] * zoom}" alt="{text(description)}" src="{embedded("webp", data)}">'
    )


def chart(svg: bytes, description: str) -> str:
    return f'<img class="chart" alt="{text(description)}" src="{embedded("svg+xml", svg)}">'


def strip(pictures: Mapping[str, np.ndarray], zoom: int = 1) -> str:
    figures = (
        f"<figure>{picture(pixels, caption, zoom)}<figcaption>{text(caption)}</figcaption></figure>"
        for caption, pixels in pictures.items()
    )
    return f'<div class="strip">{"".join(figures)}</div>'


def slider(before: str, after: str) -> str:
    """Over two pictures of one size."""
    handle = '<input type="range" min="0" max="100" value="50" aria-label="before and after">'
    return f'<div class="wide"><div class="slider">{after}{before}{handle}</div></div>'


def busiest_window(plane: np.ndarray, width: int, height: int) -> tuple[slice, slice]:
    """Of about 8 x 8 windows on an `[H, W]` plane, the one with the greatest sum."""
    tops, lefts = (
        np.unique(np.linspace(0, max(0, n - side), 8).astype(int))
        for n, side in zip(plane.shape, (height, width), strict=True)
    )
    windows = [(slice(top, top + height), slice(left, left + width)) for top in tops for left in lefts]
    return max(windows, key=lambda window: float(plane[window].sum()))


def embedded(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def text(words: str) -> str:
    return html.escape(words.encode(errors="backslashreplace").decode())
