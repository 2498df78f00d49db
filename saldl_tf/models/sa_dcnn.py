"""The structure-aware DCNN (Son, Signal Processing 173, 2020) and the plain DCNN that it extends."""

import dataclasses

import keras

from saldl_tf.models import saldl
from saldl_tf.models.layers import plane, subnetwork
from saldl_tf.models.recipe import Method, Size, Stage


def sa_dcnn(size: Size) -> keras.Model:
    """The IRS, then the ISMP, then the reconstruction subnetwork (RS) on all three pictures (figure 2)."""
    halftone = plane("halftone")
    initial = subnetwork("irs", [halftone], size, size.depth)
    structure_map = subnetwork("ismp", [initial], size, size.ismp_depth)
    output = subnetwork("rs", [halftone, initial, structure_map], size, size.depth)
    return keras.Model(
        {"halftone": halftone}, {"output": output, "initial": initial, "structure_map": structure_map}
    )


def dcnn(size: Size) -> keras.Model:
    """One stack of convolutions from halftone to picture (figure 1)."""
    halftone = plane("halftone")
    return keras.Model({"halftone": halftone}, {"output": subnetwork("dcnn", [halftone], size, size.depth)})


SA_DCNN = Method(
    "sa-dcnn",
    sa_dcnn,
    (
        Stage("irs", ("irs",), {"initial": "original"}, share=0.25),
        Stage("rs", ("irs", "ismp", "rs"), {"output": "original", "structure_map": "sobel"}, share=0.75),
    ),
    saldl.PRESETS | {"paper": dataclasses.replace(saldl.PRESETS["paper"], decay="constant")},
)
DCNN = Method("dcnn", dcnn, (Stage("dcnn", ("dcnn",), {"output": "original"}),), saldl.PRESETS)
