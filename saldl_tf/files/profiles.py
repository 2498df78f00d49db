"""A profile for grey that has to be stored as RGB."""

import dataclasses

import imagecodecs
import numpy as np

from saldl_tf.files.page import Page

_DATE, _COLOUR_SPACE = slice(24, 36), slice(16, 20)
_D65, _SRGB_PRIMARIES = (0.3127, 0.3290, 1.0), (0.64, 0.33, 1.0, 0.30, 0.60, 1.0, 0.15, 0.06, 1.0)


def with_fitting_profile(page: Page) -> Page:
    """RGB may not have a grey profile. It gets an RGB one with the same tones, so that no pixel changes."""
    grey = page.metadata.icc
    if not grey or grey[_COLOUR_SPACE] != b"GRAY" or page.pixels.shape[2] != 3:
        return page
    return dataclasses.replace(page, metadata=dataclasses.replace(page.metadata, icc=_as_rgb(grey)))


def _as_rgb(grey: bytes) -> bytes | None:
    ramp, linear = np.arange(0, 2**16, 257, dtype=np.uint16)[None], imagecodecs.cms_profile("gray", gamma=1.0)
    try:
        curve = imagecodecs.cms_transform(ramp, grey, linear, colorspace="gray", outcolorspace="gray")[0]
    except imagecodecs.CmsError:  # No viewer could have used it.
        return None
    rgb = bytearray(
        imagecodecs.cms_profile("rgb", whitepoint=_D65, primaries=_SRGB_PRIMARIES, transferfunction=curve)
    )
    rgb[_DATE] = grey[_DATE]  # So that the same input gives the same file.
    return bytes(rgb)
