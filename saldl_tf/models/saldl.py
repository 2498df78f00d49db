"""SALDL (Son, arXiv:2012.13894), the two networks that share its base layer, and its ablations.

GCM is the Gaussian convolution model, IRS the initial reconstruction subnetwork, ISMP the image
structure map predictor and SARDS the structure-aware residual deblurring subnetwork.
"""

import functools

import keras
from keras import KerasTensor

from saldl_tf.models.layers import GaussianBlur, plane, subnetwork
from saldl_tf.models.recipe import SMOKE, Method, Preset, Size, Stage

PRESETS = {
    "paper": Preset(
        # At the usual scale of features, the paper's rate diverges within three steps.
        Size(width=64, depth=16, kernel=5, first_gain=0.1, gcm_depth=16, ismp_depth=6, levels=3),
        optimizer="sgd",
        learning_rate=1e-5 * 32 * 32,  # The paper's loss is a sum over the patch; ours is a mean.
        decay="staircase",
        loss="mse",
        batch_size=64,
        steps=200 * 1000,
    ),
    "compact": Preset(Size(width=16, depth=7), minutes=15),
    "medium": Preset(Size(width=32, depth=7), learning_rate=3e-3, batch_size=8, patch_size=48, minutes=60),
    "smoke": SMOKE,
}


def base_layer(halftone: KerasTensor, size: Size) -> KerasTensor:
    """Predicts the blurred original as the blurred halftone plus a narrow residual (eq. 5 and 7)."""
    blurred = GaussianBlur(name="gaussian")(halftone)
    gcm_residual = subnetwork("gcm", [blurred], size, size.gcm_depth)
    return blurred + gcm_residual


def saldl(size: Size, *, irs: bool = True) -> keras.Model:
    """Structure-aware layer decomposition learning (figure 5, eq. 12).

    Args:
        irs: without it, the structure map is predicted straight from the halftone.

    Example:
        >>> layers = saldl(PRESETS["smoke"].size)({"halftone": np.ones((1, 32, 32, 1))})
        >>> sorted(layers)
        ['base', 'detail', 'initial', 'output', 'structure_map']
    """
    halftone = plane("halftone")
    base = base_layer(halftone, size)
    initial = subnetwork("irs", [halftone], size, size.depth) if irs else halftone
    structure_map = subnetwork("ismp", [initial], size, size.ismp_depth)
    detail = subnetwork("sards", [base, structure_map, halftone], size, size.depth)
    outputs = {"output": base + detail, "base": base, "structure_map": structure_map, "detail": detail}
    return keras.Model({"halftone": halftone}, outputs | ({"initial": initial} if irs else {}))


def ddn(size: Size) -> keras.Model:
    """The direct deblurring network: from the base layer alone to the picture (eq. 11)."""
    halftone = plane("halftone")
    base = base_layer(halftone, size)
    output = subnetwork("ddn", [base], size, size.depth)
    return keras.Model({"halftone": halftone}, {"output": output, "base": base})


def prl(size: Size) -> keras.Model:
    """Progressively residual learning, the paper's RDN: from base and halftone to detail (eq. 3)."""
    halftone = plane("halftone")
    base = base_layer(halftone, size)
    detail = subnetwork("rdn", [base, halftone], size, size.depth)
    return keras.Model({"halftone": halftone}, {"output": base + detail, "base": base, "detail": detail})


# base - blurred is the error of the GCM residual, and output - original is that of the detail.
_GCM = Stage("gcm", ("gcm",), {"base": "blurred"}, share=0.08)
_IRS = Stage("irs", ("irs",), {"initial": "original"}, share=0.22)
_PICTURE = {"output": "original"}
_BOTH = _PICTURE | {"structure_map": "laplacian"}

SALDL = Method("saldl", saldl, (_GCM, _IRS, Stage("sards", ("irs", "ismp", "sards"), _BOTH, 0.7)), PRESETS)
DDN = Method("ddn", ddn, (_GCM, Stage("ddn", ("ddn",), _PICTURE, 0.92)), PRESETS)
PRL = Method("prl", prl, (_GCM, Stage("rdn", ("rdn",), _PICTURE, 0.92)), PRESETS)

WITHOUT_IRS = Method(
    "saldl-no-irs",
    functools.partial(saldl, irs=False),
    (_GCM, Stage("sards", ("ismp", "sards"), _BOTH, 0.92)),
    PRESETS,
)
END_TO_END_GCM = Method(
    "saldl-joint-gcm", saldl, (_IRS, Stage("sards", ("gcm", "irs", "ismp", "sards"), _BOTH, 0.78)), PRESETS
)
