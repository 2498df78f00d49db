"""The table of formats. Each loads its libraries only when it is used."""

from saldl_tf.files.formats import (
    archive,
    avif,
    bmp,
    gif,
    jpeg,
    jpeg2000,
    pcx,
    pdf,
    png,
    pnm,
    tga,
    tiff,
    webp,
    xbm,
)

PICTURES = (
    *(png.PNG, tiff.TIFF, jpeg.JPEG, jpeg2000.JP2, jpeg2000.J2K, webp.WEBP, avif.AVIF),
    *(gif.GIF, bmp.BMP, pnm.PNM, pcx.PCX, xbm.XBM, tga.TGA),
)
DOCUMENTS = (pdf.PDF, archive.ZIP)
"""These hold pictures, and are written only from their own kind."""
FORMATS = (*PICTURES, *DOCUMENTS)

OUTPUT_FORMATS = {suffix: each for each in FORMATS for suffix in each.suffixes}
INPUT_SUFFIXES = frozenset(suffix for each in FORMATS for suffix in each.suffixes + each.rare_suffixes)
PICTURE_SUFFIXES = frozenset(suffix for each in PICTURES for suffix in each.suffixes + each.rare_suffixes)
PAGE_SUFFIXES = INPUT_SUFFIXES - set(archive.ZIP.suffixes)
"""Of the entries of an archive that are its pages."""
