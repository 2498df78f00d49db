"""Tells how a dither of two colours was made: its method, its orientation and its matrix."""

import cv2
import numpy as np

from saldl_tf.detection import kinds
from saldl_tf.detection.halftones import Dither
from saldl_tf.detection.kinds import FAMILY_OF, KINDS, ORIENTATIONS
from saldl_tf.detection.measuring.direction import settle_direction
from saldl_tf.detection.measuring.matrices import find_period
from saldl_tf.detection.measuring.sample import Sample
from saldl_tf.detection.measuring.spectrum import spread
from saldl_tf.files.samples import convert
from saldl_tf.runtime.catalogue import load_model

_SURE, _TOLD, _LIKELY = 0.95, 0.8, 0.3  # Chances for Floyd-Steinberg, to name another method, and to guess.
_CELL, _SIDE, _SQUARES = 16, 256, 6
_DIRECTION_SAMPLES, _DIRECTION_SIDE = 5, 96
_FLAT = 0.27  # Lines of type left 0.31 or more of a tint flat.
_FAMILIES = np.array(list(FAMILY_OF.values()))


def measure_dither(dots: Sample) -> Dither:
    """From one plane of 0 and 255, with a pixel for each dot."""
    squares = [dots.pixels[square][..., 0] for square in spread(dots.squares(_SIDE, _SIDE), _SQUARES)]
    kind, orientation, tones = _cells(squares)
    chances, period = _pooled(kind), None
    if chances[KINDS.index("floyd-steinberg")] < _SURE:
        # Dots that repeat exactly are better evidence than their look.
        side, share = find_period(dots.core()[..., 0])
        if share > (0.08 if chances[_FAMILIES == kinds.ORDERED].sum() > 0.5 else 0.3):
            period = side
            chances = np.where(_FAMILIES == kinds.ORDERED, chances + 1e-3, 1e-6 * chances)
            chances /= chances.sum()
    name, sure, settled, tint = KINDS[chances.argmax()], float(chances.max()), None, False
    if name in kinds.RASTER + kinds.SERPENTINE:
        # Each orientation goes with its half turn and, if the rows alternate, with its mirror image.
        alike = orientation.reshape(-1, 2, 2, 2).sum(2)
        ways = _pooled(alike.sum(1) if name in kinds.SERPENTINE else alike.reshape(-1, 4))
        mirrored, turns = divmod(int(ways.argmax()), 2)
        settled = settle_direction(_dotted_squares(dots), ORIENTATIONS[4 * mirrored + turns])
        sure *= float(ways.max())
        counts = np.bincount(tones // 8)
        if (counts > counts.sum() / 100).sum() < 6 and (name != "floyd-steinberg" or sure < _SURE):
            # A flat tint shows too little of its kernel, and a guess of Atkinson would change its tone.
            sure, tint = 0, True
    told = sure >= (_SURE if name == "floyd-steinberg" else _TOLD) and not name.endswith("other-kernel")
    return Dither(
        family=FAMILY_OF[name],  # type: ignore[arg-type]
        method=name if told else None,
        likeliest=name if sure > _LIKELY and not told else None,
        orientation=settled,
        period=period,
        tint=tint or (period is not None and _is_a_tint(squares)),
    )


def _is_a_tint(squares: list[np.ndarray]) -> bool:
    """Whether a good share is of one middling tone, and the rest is all darker or all lighter, as type is."""
    tones = np.concatenate([cv2.GaussianBlur(square, (0, 0), 3)[::4, ::4].ravel() for square in squares])
    ends = [end for end in np.percentile(tones, [10, 90]) if 16 < end < 240]
    return any(np.mean(abs(tones - end) < 5) > _FLAT for end in ends)


def _cells(squares: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell that has dots: the recogniser's chances of each kind and orientation, and its tone."""
    model, cells = load_model("recogniser"), []
    for square in squares:
        outputs = model.run(
            {"halftone": convert(square, np.float32)[..., None]}, ("output", "kind", "orientation")
        )
        tones = cv2.resize(square, outputs[0].shape[1::-1], interpolation=cv2.INTER_AREA)
        cells.append([*(output.reshape(tones.size, -1) for output in outputs), tones.ravel()])
    content, kind, orientation, tones = (np.concatenate(parts) for parts in zip(*cells, strict=True))
    dotted = content[:, 1] >= min(0.5, content[:, 1].max())
    return kind[dotted], orientation[dotted], tones[dotted]


def _dotted_squares(dots: Sample) -> list[np.ndarray]:
    squares = [dots.pixels[square][..., 0] for square in spread(dots.squares(*[_DIRECTION_SIDE] * 2), 40)]
    return spread([square for square in squares if 12 < square.mean() < 243] or squares, _DIRECTION_SAMPLES)


def _pooled(chances: np.ndarray) -> np.ndarray:
    """Joins the cells' opinions. Neighbours share their evidence, so many count as only a few."""
    evidence = np.log(chances + 1e-3).mean(0, np.float64) * np.clip(len(chances) ** 0.5 / 3, 1, 5)
    weights = np.exp(evidence - evidence.max())
    return weights / weights.sum()
