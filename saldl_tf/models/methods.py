"""The table of trainable methods."""

import runpy

from saldl_tf.errors import InputError, look_up
from saldl_tf.models import detail_net, detector, recogniser, sa_dcnn, saldl, unet
from saldl_tf.models.recipe import Method

METHODS = {
    method.name: method
    for method in (
        detail_net.FS_FAST,
        detail_net.FS_BEST,
        detail_net.DITHER,
        detail_net.PALETTE,
        detail_net.PALETTE_RESIZED,
        detail_net.PRINT,
        detail_net.PRINT_FINE,
        detail_net.GENERAL,
        detector.DETECTOR,
        recogniser.RECOGNISER,
        saldl.SALDL,
        sa_dcnn.SA_DCNN,
        sa_dcnn.DCNN,
        unet.UNET,
        saldl.DDN,
        saldl.PRL,
        saldl.WITHOUT_IRS,
        saldl.END_TO_END_GCM,
    )
}


def find_method(name: str) -> Method:
    """A method of the table, or the `METHOD` that a Python file of that name defines.

    The file is run, so the name must be the user's own, and never one that was read from a file.
    """
    if not name.endswith(".py"):
        return look_up(METHODS, name, "trainable model")
    method = runpy.run_path(name).get("METHOD")
    if not isinstance(method, Method):
        raise InputError(f"{name}: expected it to define METHOD, a saldl_tf.models.recipe.Method")
    return method
