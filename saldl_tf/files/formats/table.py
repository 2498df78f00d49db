"""The table of formats. Each loads its libraries only when it is used."""

from saldl_tf.files.formats import bmp, gif, jpeg, pdf, png, pnm, tiff, webp

FORMATS = (png.PNG, tiff.TIFF, jpeg.JPEG, webp.WEBP, gif.GIF, bmp.BMP, pnm.PNM, pdf.PDF)

OUTPUT_FORMATS = {suffix: each for each in FORMATS for suffix in each.suffixes}
INPUT_SUFFIXES = frozenset(suffix for each in FORMATS for suffix in each.suffixes + each.rare_suffixes)
PICTURE_SUFFIXES = INPUT_SUFFIXES - set(pdf.PDF.suffixes)
