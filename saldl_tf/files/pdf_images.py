"""Decodes a PDF's image to its stored samples, and describes the image that takes its place.

Samples stay in the image's own colour space, so its profile still applies.
"""

import io
import threading

import imagecodecs
import numpy as np
import pikepdf
from pikepdf import Array, Name
from PIL import Image

from saldl_tf.files.page import Page, check_size
from saldl_tf.files.samples import convert, stretch

_DEVICE_SPACES = {1: Name.DeviceGray, 3: Name.DeviceRGB, 4: Name.DeviceCMYK}
_CHANNELS = {str(name): count for count, name in _DEVICE_SPACES.items()} | {
    "/CalGray": 1,
    "/Separation": 1,
    "/CalRGB": 3,
    "/Lab": 3,
}
_ABBREVIATIONS = {"/I": "/Indexed", "/G": "/DeviceGray", "/RGB": "/DeviceRGB", "/CMYK": "/DeviceCMYK"}
_pdfium = threading.Lock()  # PDFium is not safe to call from two threads.


def is_stencil(image: pikepdf.Object) -> bool:
    """A stencil paints the current colour through its 1-bit samples."""
    return bool(image.get(Name.ImageMask, False))


def decode_image(image: pikepdf.Object) -> Page:
    """A negative is made positive, a palette gives its colours, and a colour key gives alpha."""
    samples, bits = _stored_samples(image)
    alpha, key = None, image.get(Name.Mask)
    if isinstance(key, Array):
        low, high = np.reshape([int(value) for value in key], (-1, 2)).T
        alpha = convert(((samples < low) | (samples > high)).any(2), np.uint8)
    space = image.get(Name.ColorSpace)
    if _family(space) != "/Indexed":
        pixels = ~stretch(samples, bits) if _is_negative(image) else stretch(samples, bits)
        return Page(pixels, None if alpha is None else convert(alpha, pixels.dtype), bits == 1)
    table = space[3].read_bytes() if isinstance(space[3], pikepdf.Stream) else bytes(space[3])
    channels = _channels(space[1])
    palette = np.frombuffer(table, np.uint8, len(table) // channels * channels).reshape(-1, channels)
    first, last = (float(value) for value in image.get(Name.Decode, [0, 2**bits - 1]))
    return Page(
        palette.take(np.linspace(first, last, 2**bits).round().astype(int), 0, mode="clip")[samples[..., 0]],
        alpha,
    )


def describe_replacement(image: pikepdf.Object, pixels: np.ndarray) -> None:
    """Changes an image's dictionary to suit `[H, W, C]` samples like those of `decode_image`."""
    space = image.get(Name.ColorSpace)
    if Name.Decode in image and (_is_negative(image) or _family(space) == "/Indexed"):
        del image.Decode
    if _family(space) == "/Indexed":
        image.ColorSpace = space[1] if isinstance(space[1], Array) else Name(_family(space[1]))
    elif space is None:
        image.ColorSpace = _DEVICE_SPACES[pixels.shape[2]]
    image.BitsPerComponent = 8 * pixels.itemsize
    if isinstance(image.get(Name.Mask), Array):
        del image.Mask


def _is_negative(image: pikepdf.Object) -> bool:
    ends = [float(value) for value in image.get(Name.Decode, [])]
    return bool(ends) and ends == [1, 0] * (len(ends) // 2)


def _family(space: pikepdf.Object | None) -> str:
    name = str(space[0] if isinstance(space, Array) else space)
    return _ABBREVIATIONS.get(name, name)


def _channels(space: pikepdf.Object) -> int:
    family = _family(space)
    if family in ("/ICCBased", "/DeviceN"):
        count = int(space[1].N) if family == "/ICCBased" else len(space[1])
    else:
        count = 1 if family == "/Indexed" else _CHANNELS.get(family, 0)
    if count not in _DEVICE_SPACES:
        raise ValueError(f"its colour space {family} is not supported")
    return count


def _filters(image: pikepdf.Object) -> list[str]:
    names = image.get(Name.Filter, Array())
    return [str(name) for name in (names if isinstance(names, Array) else [names])]


def _stored_samples(image: pikepdf.Object) -> tuple[np.ndarray, int]:
    """`[H, W, C]` unsigned values, and their bits."""
    width, height, filters = int(image.Width), int(image.Height), set(_filters(image))
    check_size(width, height)
    if filters == {"/CCITTFaxDecode"}:
        _check_group_4(image, height)
    if filters & {"/CCITTFaxDecode", "/JBIG2Decode"}:
        return _fax_samples(image), 1
    if filters & {"/DCTDecode", "/JPXDecode"}:
        samples = _photographic_samples(image, (width, height))
        return samples, 8 * samples.itemsize
    bits, channels = (
        (1, 1) if is_stencil(image) else (int(image.BitsPerComponent), _channels(image.ColorSpace))
    )
    size, data = (
        height * -(-width * channels * bits // 8),
        image.read_bytes(pikepdf.StreamDecodeLevel.specialized),
    )
    if len(data) < size:
        raise ValueError("its data is cut off")
    if bits < 8:
        samples = imagecodecs.packints_decode(data[:size], np.uint8, bits, runlen=width * channels)
    else:
        samples = np.frombuffer(data[:size], f">u{bits // 8}").astype(f"u{bits // 8}")
    return samples.reshape(height, width, channels), bits


def _photographic_samples(image: pikepdf.Object, size: tuple[int, int]) -> np.ndarray:
    with pikepdf.new() as scratch:  # qpdf undoes any filters that wrap the JPEG.
        wrapped = scratch.make_stream(image.read_raw_bytes(), Filter=Array(map(Name, _filters(image)[:-1])))
        data = wrapped.read_bytes(pikepdf.StreamDecodeLevel.specialized)
    with Image.open(io.BytesIO(data), formats=("JPEG", "JPEG2000")) as decoded:
        if decoded.size != size or decoded.has_transparency_data or decoded.mode == "P":
            raise ValueError(f"expected {size[0]}x{size[1]} opaque pixels, got {decoded.mode} {decoded.size}")
        samples = np.atleast_3d(np.asarray(decoded))
        # Pillow inverts a CMYK JPEG; in a PDF that is the job of `Decode`.
        return 255 - samples if (decoded.format, decoded.mode) == ("JPEG", "CMYK") else samples


def _check_group_4(image: pikepdf.Object, height: int) -> None:
    """PDFium would decode damaged data to something, without a word."""
    settings = image.get(Name.DecodeParms, {})
    settings = (settings[0] if isinstance(settings, Array) else settings) or {}
    if settings.get("/K", 0) < 0 and not settings.get("/EncodedByteAlign", False):
        rows = len(
            imagecodecs.ccittfax4_decode(image.read_raw_bytes(), 0, int(settings.get("/Columns", 1728)))
        )
        if rows < height:
            raise ValueError(f"its data ends after {rows} of {height} rows")


def _fax_samples(image: pikepdf.Object) -> np.ndarray:
    """PDFium decodes them, from a page that holds just this image, as plain grey."""
    import pypdfium2

    buffer = io.BytesIO()
    with pikepdf.new() as scratch:
        copy = scratch.copy_foreign(image)
        for key in set(copy.keys()) - {"/Subtype", "/Width", "/Height", "/Filter", "/DecodeParms", "/Length"}:
            del copy[key]
        copy.ColorSpace, copy.BitsPerComponent = Name.DeviceGray, 1
        page = scratch.add_blank_page()
        page.Resources = pikepdf.Dictionary(XObject=pikepdf.Dictionary(Image=copy))
        page.Contents = scratch.make_stream(b"/Image Do")
        scratch.save(buffer)
    with _pdfium, pypdfium2.PdfDocument(buffer) as document:
        return np.atleast_3d(next(document[0].get_objects()).get_bitmap().to_numpy())[..., :1] >> 7
