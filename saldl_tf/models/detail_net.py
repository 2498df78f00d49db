"""Our own networks: SALDL's Gaussian base plus a learned detail layer, and nothing else."""

import dataclasses
import functools

import keras
from keras import KerasTensor

from saldl_tf.models.layers import Centre, GaussianBlur, Unfold, convolve, head, plane, residual_block, stem
from saldl_tf.models.recipe import SMOKE, Method, Preset, Size, Stage

KIND_COUNT = 17
"""The length of `detection.kinds.KINDS`."""


def detail_net(
    size: Size, channels: int = 1, conditioning: tuple[str, ...] = (), kinds: int = 0
) -> keras.Model:
    """Residual blocks predict what the blurred halftone lacks.

    Args:
        channels: of the picture, which the network sees jointly.
        conditioning: further input planes. One named `demodulated` stands in for the halftone in the base.
        kinds: channels of the input `kind`, which says what was recognised. It may be 1 x 1.
    """
    halftone = plane("halftone", channels)
    inputs = {"halftone": halftone} | {name: plane(name) for name in conditioning}
    x, pattern = stem("detail", list(inputs.values()), size, relu=False), None
    if size.inks:
        inputs["pattern"] = plane("pattern", size.inks)
        pattern = Centre()(inputs["pattern"])
        x = x + convolve(pattern, "detail_pattern", size.width, size.first_kernel, fold=size.fold, gain=0.001)
    if kinds:
        inputs["kind"] = plane("kind", kinds)
        x = x + convolve(inputs["kind"], "detail_kind", size.width, 1)
    x = _blocks(x, "detail_", (size.depth, size.coarse_depth, size.far_depth), pattern, size.fold)
    base = GaussianBlur(name="gaussian")(inputs.get("demodulated", halftone))
    # Detail is small. Scaling it down makes the optimiser's steps in the last layer small too.
    detail = 0.1 * head("detail", x, halftone, size, gain=0.1)
    return keras.Model(inputs, {"output": base + detail, "base": base, "detail": detail})


def _blocks(
    x: KerasTensor, name: str, depths: tuple[int, ...], pattern: KerasTensor | None, fold: int
) -> KerasTensor:
    """`depths[0]` blocks, and after the first of them a detour through the rest at half the resolution.

    There, blocks of twice the width cost the same, and see twice as far. A cell of `x` is `fold`
    pixels across.
    """
    width = x.shape[-1]
    for index in range(depths[0]):
        x = residual_block(x, f"{name}{index}", pattern, fold)
        if index == 0 and any(depths[1:]):
            halved = convolve(x, f"{name}halve", 2 * width, 1, fold=2)
            coarse = _blocks(halved, f"{name}coarse", depths[1:], pattern, 2 * fold)
            x = x + Unfold(2)([convolve(coarse, f"{name}double", 4 * width, 1, gain=0.3), x])
    return x


_WIDEST_GAP = 12  # Floyd-Steinberg puts a dot this near to every pixel, in any tone but black and white.
_STAGES = (Stage("detail", ("detail",), {"output": "original"}),)


def _presets(size: Size, learning_rate: float, minutes: float) -> dict[str, Preset]:
    compact = Preset(
        size, learning_rate=learning_rate, weight_decay=0.03, batch_size=6, patch_size=64, minutes=minutes
    )
    return {"compact": compact, "smoke": SMOKE}


FS_FAST = Method(
    "fs-fast",
    detail_net,
    _STAGES,
    _presets(Size(16, 4, first_kernel=3, fold=2), 5e-3, 15),
    "floyd-steinberg",
    _WIDEST_GAP,
)
FS_BEST = Method(
    "fs-best",
    detail_net,
    _STAGES,
    _presets(Size(24, 5, first_kernel=7, coarse_depth=4), 2.5e-3, 120),
    "floyd-steinberg",
    _WIDEST_GAP,
)
DITHER = Method(
    "dither",
    functools.partial(detail_net, conditioning=("thresholds", "demodulated"), kinds=KIND_COUNT),
    _STAGES,
    _presets(Size(24, 3, coarse_depth=3, far_depth=1), 2.5e-3, 120),
    "dithers",
)
PRINT = Method(
    "print",
    functools.partial(detail_net, channels=3, conditioning=("screened", "noise")),
    _STAGES,
    _presets(Size(48, 3, first_kernel=3, fold=2, coarse_depth=3, inks=4), 2.5e-3, 120),
    "prints",
)
PRINT_FINE = Method(
    "print-fine",
    functools.partial(detail_net, channels=3, conditioning=("noise",)),
    _STAGES,
    _presets(Size(24, 3, first_kernel=3, coarse_depth=2, inks=4), 2.5e-3, 80),
    "fine-prints",
)
GENERAL = Method(
    "general",
    # It can start from `print`, whose size it then has, but it is shown no pattern.
    lambda size: detail_net(dataclasses.replace(size, inks=0), channels=3),
    _STAGES,
    _presets(Size(48, 3, first_kernel=3, fold=2, coarse_depth=3), 1.5e-3, 60),
    "misfits",
)
PALETTE = Method(
    "palette",
    functools.partial(detail_net, channels=3, conditioning=("gaps",)),
    _STAGES,
    _presets(Size(24, 3, first_kernel=3, coarse_depth=2, far_depth=1), 2.5e-3, 120),
    "palettes",
)
PALETTE_RESIZED = Method(
    "palette-resized",
    functools.partial(detail_net, channels=3),
    _STAGES,
    PALETTE.presets,
    "resized-palettes",
)
