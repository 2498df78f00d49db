"""The page of `saldl restore --report`, by which someone checks hundreds of pages."""

import dataclasses
import io
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from saldl_tf.evaluation import markup as html
from saldl_tf.evaluation import views
from saldl_tf.files.page import Page, Place
from saldl_tf.restoring.pages import Restored
from saldl_tf.runtime.tiling import Window

SURE = 0.9
"""A verdict with less confidence is doubtful."""

_PICTURE_BYTES = 19_000_000  # For all of them. Base64 adds a third.
_LARGEST_VIEW, _SMALLEST_VIEW = (768, 640), (104, 88)
_FULL_VIEWS = 40  # Later views are smaller from the start, as all will have to be.
_GROUPS = {"failed": "Failed", "doubtful": "Doubtful", "restored": "Restored", "unchanged": "Unchanged"}
_LEGEND = (
    "Restored regions are outlined in green, or in orange where they are doubtful. Beside each is a part at "
    "true size: drag across it, with before on the left and after on the right."
)


@dataclasses.dataclass(frozen=True)
class _Card:
    """One picture, or with no place a line about a file.

    Attributes:
        doubts: why it needs a look.
        view: where before and after lie in the scratch file, and their sizes in bytes.
    """

    place: Place | None
    note: str = ""
    doubts: tuple[str, ...] = ()
    failed: bool = False
    confidence: float = 0
    pixels: int = 0
    thumbnail: tuple[bytes, tuple[int, int]] | None = None
    view: tuple[int, int, int] | None = None

    @property
    def groups(self) -> list[str]:
        """Those that the filter finds it in. It is shown under the first."""
        if self.failed:
            return ["failed"]
        return ["doubtful"] * bool(self.doubts) + ["restored" if self.view else "unchanged"]


class BatchReport:
    """Takes pages from any thread. Their views wait in `scratch` until it is known how many there are."""

    def __init__(self, scratch: BinaryIO) -> None:
        self._scratch, self._lock, self._views = scratch, threading.Lock(), 0
        self._open: dict[str, list[_Card]] = {}
        self._files: list[tuple[str, list[_Card]]] = []

    def add(
        self,
        name: str,
        page: Page,
        restored: Restored,
        after: Callable[[Window], Page] | None,
        *,
        earlier: bool = False,
    ) -> None:
        """`after` gives a part of the result, if the page changed. A resumed batch made it `earlier`."""
        regions = restored.found.restored if restored.found else []
        confidence = restored.found.confidence if restored.found else 1
        doubts = [restored.warning, page.damage and f"damaged: {page.damage}"]
        doubts += [f"only {math.floor(100 * confidence)}% sure"] * (confidence < SURE)
        doubts += dict.fromkeys(map(views.doubt, regions))
        small, view = views.shrunk(page), None
        if after:
            scale = min(1, math.sqrt(_FULL_VIEWS / (1 + self._views)))
            window = views.telling_window(page, small, regions, _scaled(_LARGEST_VIEW, scale))
            pair = [html.encoded(part.displayed()) for part in (page.cropped(window), after(window))]
            with self._lock:
                view = self._scratch.tell(), len(pair[0]), len(pair[1])
                self._scratch.writelines(pair)
                self._views += 1
        card = _Card(
            page.place,
            f"{restored.found or 'restored'}; done earlier" if earlier and after else str(restored),
            tuple(filter(None, doubts)),
            confidence=confidence,
            pixels=page.pixels[..., 0].size,
            thumbnail=views.thumbnail(page, small, regions),
            view=view,
        )
        with self._lock:
            self._open.setdefault(name, []).append(card)

    def take(self, name: str) -> list[tuple[_Card, bytes]]:
        """Gives up the cards of a file with their views, to `put` into the report of another process."""
        with self._lock:
            taken = []
            for card in self._open.pop(name, []):
                self._scratch.seek(card.view[0] if card.view else 0)
                taken.append((card, self._scratch.read(sum(card.view[1:]) if card.view else 0)))
            self._scratch.seek(0, io.SEEK_END)
        return taken

    def put(self, name: str, taken: Sequence[tuple[_Card, bytes]]) -> None:
        with self._lock:
            for card, data in taken:
                view = card.view and (self._scratch.tell(), *card.view[1:])
                self._scratch.write(data)
                self._open.setdefault(name, []).append(dataclasses.replace(card, view=view))

    def finish(self, name: str, error: str | None, warnings: Sequence[str]) -> None:
        """Is called for each file, in their order."""
        with self._lock:
            cards = self._open.pop(name, [])
        if error:
            self._files.append((name, [_Card(None, doubts=(error,), failed=True)]))
            return
        left = [_Card(None, doubts=(line,), failed=True) for line in warnings if "is left as it was" in line]
        self._files.append((name, left + list(_one_a_page(cards)) or [_Card(None, "no image was looked at")]))

    def write(self, path: Path) -> None:
        cards = [
            (
                f"{name}, {card.place}" if card.place and (len(own) > 1 or card.place != Place()) else name,
                card,
            )
            for name, own in self._files
            for card in own
        ]
        shown = [card for _, card in cards if card.view]
        spare = _PICTURE_BYTES - sum(len(card.thumbnail[0]) for _, card in cards if card.thumbnail)
        allowance = _share(spare, [sum(card.view[1:]) for card in shown if card.view])
        groups = {key: [pair for pair in cards if pair[1].groups[0] == key] for key in _GROUPS}
        groups["doubtful"].sort(key=lambda pair: pair[1].confidence)
        sections = (
            f'<section class="pages" id="{key}"><h2>{_GROUPS[key]}</h2><div class="cards">'
            f"{''.join(self._article(*pair, allowance) for pair in members)}</div></section>"
            for key, members in groups.items()
            if members
        )
        counts = {key: sum(key in card.groups for _, card in cards) for key in _GROUPS}
        html.write_page(path, "Restored files", [self._summary(counts), _filter(counts), *sections])

    def _summary(self, counts: dict[str, int]) -> str:
        pages, changed = (
            sum(
                len({card.place for card in cards if card.place and wanted(card)}) for _, cards in self._files
            )
            for wanted in (bool, _has_view)
        )
        files = len(self._files)
        return (
            f'<p id="summary"><b>{pages} page{"s" * (pages != 1)} in {files} file{"s" * (files != 1)}: '
            f"{changed} restored and {pages - changed} unchanged. "
            f"{counts['doubtful']} doubtful, {counts['failed']} failed.</b></p><p>{_LEGEND}</p>"
        )

    def _article(self, title: str, card: _Card, allowance: float) -> str:
        lines = [
            f"<h3>{html.text(title)}</h3>",
            *(f'<p class="why">{html.text(why)}</p>' for why in card.doubts),
        ]
        lines += [f"<p>{html.text(card.note)}</p>"] * bool(card.note)
        pictures = ""
        if card.thumbnail:
            data, (width, height) = card.thumbnail
            pictures = (
                f'<img class="thumbnail" loading="lazy" width="{width}" height="{height}" alt="thumbnail" '
                f'src="{html.embedded("jpeg", data)}">'
            )
        if card.view:
            self._scratch.seek(card.view[0])
            pictures += _slider([self._scratch.read(size) for size in card.view[1:]], allowance)
        groups = " ".join(card.groups)
        return f'<article class="{groups}">{" ".join(lines)}<div class="views">{pictures}</div></article>'


def _has_view(card: _Card) -> bool:
    return bool(card.view)


def _one_a_page(cards: list[_Card]) -> Iterator[_Card]:
    """A PDF's page may have many images. Each that changed is shown, or else the largest and any in doubt."""
    pages: dict[int, list[_Card]] = {}
    for card in cards:
        pages.setdefault(card.place.number if card.place else 0, []).append(card)
    for _, own in sorted(pages.items()):
        yield from [card for card in own if card.view or card.doubts] or [
            max(own, key=lambda card: card.pixels)
        ]


def _share(total: float, sizes: list[int]) -> float:
    """The most that each may have, if what the smaller ones leave goes to the rest."""
    for index, size in enumerate(sorted(sizes)):
        if size > (share := total / (len(sizes) - index)):
            return max(share, 1)
        total -= size
    return math.inf


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    width, height = (
        min(n, max(least, int(scale * n))) for n, least in zip(size, _SMALLEST_VIEW, strict=True)
    )
    return width, height


def _slider(pair: list[bytes], allowance: float) -> str:
    """Cropped about its middle until it fits. Its pixels are never resampled."""
    images = [Image.open(io.BytesIO(data)) for data in pair]
    width, height = size = images[0].size
    while (used := sum(map(len, pair))) > allowance:
        if size == (size := _scaled(size, 0.97 * math.sqrt(allowance / used))):
            break
        left, top = (width - size[0]) // 2, (height - size[1]) // 2
        pair = [html.encoded(image.crop((left, top, left + size[0], top + size[1]))) for image in images]
    return html.slider(html.true_pixels(pair[0], size, "before"), html.true_pixels(pair[1], size, "after"))


def _filter(counts: dict[str, int]) -> str:
    buttons = "".join(
        f'<button value="{key}">{_GROUPS[key]} ({n})</button>' for key, n in counts.items() if n
    )
    return (
        f'<div id="filter"><button value="" aria-pressed="true">All</button>{buttons}'
        '<input type="search" placeholder="name, page or kind" aria-label="filter"></div>'
    )
