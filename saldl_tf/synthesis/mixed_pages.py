"""Pages for the detector: halftones among text, drawings and photographs, and pages with none."""

import dataclasses
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from saldl_tf.detection.looks import LOOKS, detector_inputs
from saldl_tf.detection.measuring.spectrum import brightness
from saldl_tf.halftoning.press import grain
from saldl_tf.synthesis import aftermath, drawings, pieces, scenes
from saldl_tf.synthesis.pieces import Piece, Shape
from saldl_tf.synthesis.random_machines import between
from saldl_tf.synthesis.random_plates import SIDE

_SHARES = {
    "digital": 22,
    "resampled": 6,
    "resampled palette": 8,
    "posterised": 12,
    "old screen": 2,
    "scanned": 37,
    "real screen": 8,
    "real clean": 21,
    "photograph": 24,
    "drawing": 32,
}
_ALTERED_NOISE, _RESAMPLED_NOISE = 20, 2
_PALETTE_REACH = 25
_LEAST_HUES = 3  # In levels, as a standard deviation.
_FAINTEST = 0.6  # Levels of dots, root mean square, that still count as a halftone where there is no noise.


@dataclasses.dataclass(frozen=True)
class RealPictures:
    """RGB uint8 pictures that are used as they are, and never as originals to halftone.

    Attributes:
        screened: scans that are screened all over.
        unscreened: pictures with no halftone.
    """

    screened: Sequence[np.ndarray] = ()
    unscreened: Sequence[np.ndarray] = ()


def labelled_page(photograph: np.ndarray, rng: Generator, real: RealPictures) -> dict[str, np.ndarray]:
    """The detector's inputs, with `content` (1 to keep, 2 for a halftone, 0 in doubt) and `look`."""
    photograph = aftermath.recoloured(photograph, rng) if rng.random() < 0.2 else photograph
    page, noise = _Maker(photograph, real, rng).page(scenes.draw_from(_SHARES, rng))
    turn, mirror = int(rng.integers(4)), rng.random() < 0.5
    rows, columns = (np.arange(SIDE) % length for length in page.look.shape)
    pixels, dots, look = (
        scenes.oriented(plane[rows].take(columns, 1), mirror, turn)
        for plane in (page.pixels, page.dots, page.look)
    )
    content = _content(pixels, dots, look, noise)
    told = look * (content == 2)
    return detector_inputs(pixels) | {"content": content, "look": told}


def clean_page(photograph: np.ndarray, rng: Generator, real: RealPictures) -> np.ndarray:
    """RGB uint8 with no halftone."""
    return (
        _Maker(photograph, real, rng)
        .page(str(rng.choice(["real clean", "photograph", "posterised", "drawing"])))[0]
        .pixels
    )


def _content(pixels: np.ndarray, dots: np.ndarray, look: np.ndarray, noise: float | None) -> np.ndarray:
    """A halftone counts where its dots outlived the lens and the compression. The rest is in doubt."""
    if not look.any() or noise is None:
        return 1 + np.sign(look)
    grey, side = brightness(pixels), (17, 17)
    detail = grey - cv2.blur(grey, side)
    shared, own, seen = (cv2.blur(product, side) for product in (dots * detail, dots * dots, detail * detail))
    # Type and edges agree with the dots here and there, by chance.
    least = _FAINTEST + 0.15 * noise + 0.12 * np.sqrt(seen.clip(0))
    strength = shared / np.sqrt(own.clip(0) + 0.05) / least
    # Type on a tint goes with the tint.
    shown = cv2.erode((strength > 1).view(np.uint8), np.ones((7, 7), np.uint8))
    shown = cv2.morphologyEx(shown, cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8))
    # A palette has no dots where the picture is beyond its colours, and needs restoring most there.
    shown |= cv2.dilate(shown, np.ones((_PALETTE_REACH,) * 2, np.uint8)) & (
        look == 1 + LOOKS.index("palette")
    )
    return np.where(look > 0, 2 * shown, np.uint8(1))


@dataclasses.dataclass(frozen=True)
class _Maker:
    photograph: np.ndarray
    real: RealPictures
    rng: Generator

    def page(self, kind: str) -> tuple[Piece, float | None]:
        """A page of up to `SIDE` pixels each way, and its noise in levels, or None if dots need not show."""
        rng = self.rng
        if kind == "digital":
            altered = rng.random() < 0.45
            page, noise = self._as_served(self._digital(altered), plain=not altered)
            # A faint dither that was resized or compressed looks just like a photograph that was.
            return page, max(noise, _ALTERED_NOISE * altered)
        if kind == "resampled":
            page, lossy = self._resampled(self._digital(altered=True))
            return page, _ALTERED_NOISE if lossy else _RESAMPLED_NOISE
        if kind == "resampled palette":
            page = aftermath.resampled(pieces.few_coloured(self.photograph, rng), self._factor(), rng)
            # What gives it away is mostly its hues. A grey one looks like any grey photograph.
            hues = page.pixels[::4, ::4] - page.pixels[::4, ::4].mean(2, keepdims=True)
            return page, None if hues.std((0, 1)).max() > _LEAST_HUES else _ALTERED_NOISE
        if kind == "posterised":
            return self._as_served(pieces.posterised(self.photograph, rng), plain=0.9, smallest=1.5)
        if kind == "old screen":
            return self._as_served(self._old_screen(), plain=0.8, smallest=0.9, largest=2)
        if kind == "real screen" and self.real.screened:
            return self._as_served(self._real_screen(), plain=0.5, largest=2.5)
        if kind in ("scanned", "real screen"):
            return self._scan(screened=True)
        if rng.random() < 0.25:
            return self._scan(screened=False)
        clean = {"real clean": self._real_clean, "photograph": self._photograph, "drawing": self._drawing}
        if rng.random() < (0.5 if kind == "photograph" else 0.3):
            return self._resampled(pieces.plain(clean[kind]()))[0], 0
        return self._as_served(pieces.plain(clean[kind]()), plain=0.5, smallest=0.4)

    def _resampled(self, page: Piece) -> tuple[Piece, bool]:
        """Resized by a good filter, and whether it was then compressed."""
        page, lossy = aftermath.resampled(page, self._factor(), self.rng), self.rng.random() < 0.2
        return Piece(aftermath.saved(page.pixels, self.rng, lossy), page.dots, page.look), lossy

    def _factor(self) -> float:
        return between(0.5, 1, self.rng) if self.rng.random() < 0.7 else between(1, 4, self.rng)

    def _digital(self, altered: bool) -> Piece:
        def picture(shape: Shape) -> Piece:
            if self.rng.random() < 0.4:
                return pieces.paletted(self.photograph, shape, self.rng)
            return pieces.dithered(self.photograph, shape, self.rng, clumpy=not altered)

        return self._pasted_up(self._background, picture)

    def _old_screen(self) -> Piece:
        """A home computer's: a few loud colours in oblong pixels, at times smeared along the lines."""
        rng = self.rng
        down, across = [(1, 2), (2, 1), (2, 2), (2, 3), (2, 4), (2, 4), (3, 2)][rng.integers(7)]
        shape = -(-SIDE // down), -(-SIDE // across)
        page = pieces.paletted(self.photograph, shape, rng, loud=True)
        page = Piece(
            *(p.repeat(down, 0).repeat(across, 1)[:SIDE, :SIDE] for p in (page.pixels, page.dots, page.look))
        )
        return aftermath.softened(page, (0.1, rng.uniform(0.5, 1.5))) if rng.random() < 0.4 else page

    def _scan(self, screened: bool) -> tuple[Piece, float]:
        rng, one_bit = self.rng, self.rng.random() < 0.13
        yellowed = rng.exponential(0.06) * np.array([0.3, 1, 2.2]) + rng.normal(0, 0.01, 3)
        paper = (
            (rng.uniform(0.8, 1) - yellowed).clip(0.3, 1)
            if rng.random() < 0.7 and not one_bit
            else np.ones(3)
        )
        paper = paper.astype(np.float32)

        def as_printed(clean: np.ndarray) -> np.ndarray:
            page = cv2.GaussianBlur(clean, (0, 0), between(0.3, 1.3, rng))
            sizes = between(0.35, 1.5, rng), between(0.35, 1.5, rng)
            mottle = between(0.3, 9, rng) * grain((SIDE, SIDE), sizes, rng)[..., None]
            black = rng.uniform(0, 60)
            return (
                ((black + page * np.float32(1 - black / 255) + mottle) * paper).clip(0, 255).astype(np.uint8)
            )

        def picture(shape: Shape) -> Piece:
            if (luck := rng.random()) > 0.16:
                return pieces.printed(self.photograph, shape, paper, rng, grey=one_bit)
            if luck < 0.08 and not one_bit:
                piece = pieces.scattered(self.photograph, shape, rng)
            else:  # A laser printer's dither.
                piece = pieces.dithered(self.photograph, shape, rng, clumpy=False)
            if rng.random() < 0.6:
                piece = aftermath.resized(piece, [between(1, 2.6, rng)] * 2, rng)
                piece = Piece(*(p[: shape[0], : shape[1]] for p in (piece.pixels, piece.dots, piece.look)))
            return aftermath.softened(piece, [rng.uniform(0.3, 0.7)] * 2)

        if screened:
            page = self._pasted_up(self._background, picture, as_printed)
        else:
            page = pieces.plain(as_printed(self._background()))
        if rng.random() < 0.2:
            page = aftermath.warped(page, rng)
        if rng.random() < 0.25:  # Leaving out rows and columns turns a screen into moire.
            factor = between(0.4, 2, rng)
            page = aftermath.resized(page, [factor] * 2, rng, smooth=factor > 1)
        pixels, noise = aftermath.scanned(page.pixels, rng) if rng.random() < 0.85 else (page.pixels, 0)
        if one_bit:
            pixels, noise = aftermath.thresholded(pixels, rng), 30
        return Piece(aftermath.saved(pixels, rng, 0.15 if one_bit else 0.6), page.dots, page.look), noise

    def _pasted_up(
        self,
        background: Callable[[], np.ndarray],
        picture: Callable[[Shape], Piece],
        finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> Piece:
        """One picture from edge to edge, or a few boxes, ovals or cut-outs on a background."""
        rng, luck = self.rng, self.rng.random()
        if luck < 0.42:
            return picture((SIDE, SIDE))
        page = picture((SIDE, SIDE)) if luck < 0.58 else pieces.plain(finish(background()))
        planes = [plane.copy() for plane in (page.pixels, page.dots, page.look)]
        for _ in range(rng.choice([1, 1, 2, 2, 3])):
            height, width = (int(side) for side in rng.integers(40, SIDE, size=2))
            top, left = (
                int(rng.integers(-32, SIDE - side + 32).clip(0, SIDE - side)) for side in (height, width)
            )
            inside = np.ones((height, width), bool)
            if page.look.any() and rng.random() < 0.5:  # A code or a caption on a tint.
                clean = drawings.code(self.photograph, rng) if rng.random() < 0.35 else background()
                piece = pieces.plain(finish(clean)[:height, :width].copy())
            else:
                piece = picture((height, width))
            if rng.random() < 0.25:
                y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
                wobble = cv2.resize(scenes.smooth_field(32, 6, rng), (width, height))
                inside = np.hypot(y, x) + rng.choice([0, 0.3]) * wobble < 1
            elif rng.random() < 0.5:  # A gutter.
                gap = int(rng.integers(2, 24))
                around = np.s_[
                    max(0, top - gap) : top + height + gap, max(0, left - gap) : left + width + gap
                ]
                for plane, value in zip(
                    planes, (np.percentile(planes[0][::8, ::8], 90, (0, 1)), 0, 0), strict=True
                ):
                    plane[around] = value
            for plane, new in zip(planes, (piece.pixels, piece.dots, piece.look), strict=True):
                cv2.copyTo(new, inside.view(np.uint8), plane[top : top + height, left : left + width])
        return Piece(*planes)

    def _background(self) -> np.ndarray:
        rng, luck = self.rng, self.rng.random()
        if luck < 0.55:
            coverage = drawings.text(rng)
            if luck < 0.08:  # The smooth edges of type were dithered along with the pictures.
                coverage = (
                    np.asarray(Image.fromarray((255 * coverage).astype(np.uint8)).convert("1").convert("L"))
                    / 255
                )
            return drawings.inked(coverage * (luck < 0.47), rng)
        return (self._drawing if luck < 0.72 else self._real_clean if luck < 0.86 else self._photograph)()

    def _drawing(self) -> np.ndarray:
        return drawings.drawing(self.photograph, self.rng)

    def _photograph(self) -> np.ndarray:
        rng, luck = self.rng, self.rng.random()
        photograph = aftermath.thumbnail(self.photograph, rng) if luck > 0.75 else self.photograph
        picture = scenes.scene(photograph, rng, SIDE, drawn=0)
        if rng.random() < 0.15:
            picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        if luck < 0.16:  # Film grain, or a sensor in the dark.
            size, channels = between(0.2, 1.2, rng), rng.choice([1, 3])
            noise = np.dstack([grain((SIDE, SIDE), (size, size), rng) for _ in range(channels)])
            return (picture + between(2, 25, rng) * noise).clip(0, 255).astype(np.uint8)
        return aftermath.faded(picture, rng) if luck < 0.3 else picture

    def _real_clean(self) -> np.ndarray:
        return self._one_of(self.real.unscreened) if self.real.unscreened else self._drawing()

    def _real_screen(self) -> Piece:
        def picture(shape: Shape) -> Piece:
            return pieces.real_screen(
                np.ascontiguousarray(self._one_of(self.real.screened)[: shape[0], : shape[1]])
            )

        return (
            self._pasted_up(self._real_clean, picture) if self.rng.random() < 0.4 else picture((SIDE, SIDE))
        )

    def _one_of(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        rng = self.rng
        picture = scenes.turned(pictures[int(rng.integers(len(pictures)))], rng)
        rows, columns = (
            (rng.integers(max(1, n - SIDE + 1)) + np.arange(SIDE)) % n for n in picture.shape[:2]
        )
        picture = picture[rows].take(columns, 1)
        return aftermath.recoloured(picture, rng) if rng.random() < 0.4 else picture

    def _as_served(
        self, page: Piece, plain: float, smallest: float = 0.55, largest: float = 4
    ) -> tuple[Piece, float]:
        """As it is with the chance `plain`; otherwise resized, photographed or compressed."""
        rng, noise = self.rng, 0.0
        if rng.random() < plain:
            return page, noise
        luck = rng.random()
        if luck < 0.25:
            factors = [(2, 2), (2, 2), (3, 3), (4, 4), (2, 1), (1, 2), (2, 4), (2, 3)][rng.integers(8)]
            page = aftermath.resized(page, np.minimum(factors, int(largest)).tolist(), rng)
        elif luck < 0.65:
            page = aftermath.resized(page, [between(smallest, 0.75 * largest, rng)] * 2, rng)
        if rng.random() < 0.12:
            page = aftermath.softened(page, [rng.uniform(0.3, 0.9)] * 2)
        if rng.random() < 0.1:
            page = aftermath.warped(page, rng)
        pixels = page.pixels
        if rng.random() < 0.12:
            pixels, noise = aftermath.scanned(pixels, rng)
        if rng.random() < 0.04 and not page.look.any():
            pixels, noise = aftermath.thresholded(pixels, rng), 30
        return Piece(aftermath.saved(pixels, rng, 0.85 if luck > 0.65 else 0.3), page.dots, page.look), noise
