"""Decodes a PDF's image to its stored samples, and describes the image that takes its place.

Samples stay in the image's own colour space, so its profile still applies.
"""

import io
from typing import Any

import imagecodecs
import numpy as np
import pikepdf
from pikepdf import Array, Name
from PIL import Image, ImageFile

from saldl_tf.files.formats import ccitt
from saldl_tf.files.formats.pdf.fax import decode_ccitt, decode_with_pdfium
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


def is_stencil(image: pikepdf.Object) -> bool:
    """A stencil paints the current colour through its 1-bit samples."""
    return bool(image.get(Name.ImageMask, False))


def has_one_bit(image: pikepdf.Object) -> bool:
    return is_stencil(image) or image.get(Name.BitsPerComponent) == 1


def is_indexed(image: pikepdf.Object) -> bool:
    return _family(image.get(Name.ColorSpace)) == "/Indexed"


def photographic_filter(image: pikepdf.Object) -> pikepdf.Object | None:
    """JPEG's or JPEG 2000's, if the image has one of them."""
    last = (_filters(image) or [(None, {})])[-1][0]
    return Name.DCTDecode if last in (Name.DCTDecode, Name.DCT) else last if last == Name.JPXDecode else None


def kind_of_samples(image: pikepdf.Object) -> bytes:
    """Equal for images whose decoded samples can be one image's. Palettes of over two colours may differ."""
    space, bits, ends = (image.get(key) for key in (Name.ColorSpace, Name.BitsPerComponent, Name.Decode))
    if is_indexed(image) and isinstance(space, Array) and len(space) > 1 and not has_one_bit(image):
        space, bits, ends = space[1], 8, None
    stencil = is_stencil(image)
    return Array([space, None if stencil else bits, ends, stencil, image.get(Name.OC)]).unparse()


def decode_image(image: pikepdf.Object) -> Page:
    """A negative is made positive, a palette gives its colours, and a colour key gives alpha."""
    samples, bits, sound = _stored_samples(image)
    damage = None if sound else ccitt.DAMAGE
    alpha, key = None, image.get(Name.Mask)
    if isinstance(key, Array):
        low, high = np.reshape([int(value) for value in key], (-1, 2)).T
        alpha = convert(((samples < low) | (samples > high)).any(2), np.uint8)
    if not is_indexed(image):
        pixels = ~stretch(samples, bits) if _is_negative(image) else stretch(samples, bits)
        return Page(pixels, None if alpha is None else convert(alpha, pixels.dtype), bits == 1, damage=damage)
    palette = _palette(image)
    first, last = (float(value) for value in image.get(Name.Decode, [0, 2**bits - 1]))
    return Page(
        palette.take(np.linspace(first, last, 2**bits).round().astype(int), 0, mode="clip")[samples[..., 0]],
        alpha,
        damage=damage,
    )


def describe_replacement(image: pikepdf.Object, pixels: np.ndarray) -> None:
    """Changes an image's dictionary to suit `[H, W, C]` samples like those of `decode_image`."""
    space = image.get(Name.ColorSpace)
    drop_applied_decode(image)
    if is_indexed(image):
        image.ColorSpace = space[1] if isinstance(space[1], Array) else Name(_family(space[1]))
    elif space is None:
        image.ColorSpace = _DEVICE_SPACES[pixels.shape[2]]
    if isinstance(image.get(Name.Mask), Array):
        del image.Mask


def zero_samples(image: pikepdf.Object, pixels: np.ndarray) -> np.ndarray:
    """`[H, W]` bool: which decoded pixels of a 1-bit image are samples of 0, after `drop_applied_decode`."""
    return (pixels == _palette(image)[0]).all(2) if is_indexed(image) else pixels[..., 0] == 0


def drop_applied_decode(image: pikepdf.Object) -> None:
    """Removes a `Decode` that `decode_image` has carried out."""
    if Name.Decode in image and (_is_negative(image) or is_indexed(image)):
        del image.Decode


def _palette(image: pikepdf.Object) -> np.ndarray:
    space = image.ColorSpace
    table = space[3].read_bytes() if isinstance(space[3], pikepdf.Stream) else bytes(space[3])
    channels = _channels(space[1])
    return np.frombuffer(table, np.uint8, len(table) // channels * channels).reshape(-1, channels)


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


def _filters(image: pikepdf.Object) -> list[tuple[pikepdf.Object, Any]]:
    """Each filter's name and settings, in the order of decoding."""
    names, settings = (
        list(value) if isinstance(value := image.get(key, Array()), Array) else [value]
        for key in (Name.Filter, Name.DecodeParms)
    )
    return [(name, each or {}) for name, each in zip(names, settings + [None] * len(names), strict=False)]


def unwrapped(image: pikepdf.Object) -> bytes:
    """The data that the last filter takes. qpdf undoes any that wrap it."""
    wrappers = _filters(image)[:-1]
    with pikepdf.new() as scratch:
        wrapped = scratch.make_stream(
            image.read_raw_bytes(),
            Filter=[Name(str(name)) for name, _ in wrappers],
            DecodeParms=[{key: int(value) for key, value in settings.items()} for _, settings in wrappers],
        )
        return wrapped.read_bytes(pikepdf.StreamDecodeLevel.specialized)


def _stored_samples(image: pikepdf.Object) -> tuple[np.ndarray, int, bool]:
    """`[H, W, C]` unsigned values, their bits, and whether the data was sound."""
    width, height = int(image.Width), int(image.Height)
    check_size(width, height)
    last, settings = (_filters(image) or [(None, {})])[-1]
    if last in (Name.CCITTFaxDecode, Name.CCF):
        samples, sound = decode_ccitt(unwrapped(image), settings, width, height)
        return samples, 1, sound
    if last == Name.JBIG2Decode:
        return decode_with_pdfium(image), 1, True
    if last in (Name.DCTDecode, Name.DCT, Name.JPXDecode):
        return *_photographic_samples(unwrapped(image), settings, (width, height)), True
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
    return samples.reshape(height, width, channels), bits, True


def _photographic_samples(data: bytes, settings: Any, size: tuple[int, int]) -> tuple[np.ndarray, int]:
    with Image.open(io.BytesIO(data), formats=("JPEG", "JPEG2000")) as decoded:
        if decoded.size != size or decoded.has_transparency_data or decoded.mode == "P":
            raise ValueError(f"expected {size[0]}x{size[1]} opaque pixels, got {decoded.mode} {decoded.size}")
        if decoded.format != "JPEG2000":
            return _jpeg_samples(decoded, settings.get("/ColorTransform")), 8
        samples = np.atleast_3d(np.asarray(decoded))
    # Pillow shifts each sample to the top of its type. The codestream's SIZ segment has their true depths.
    start = data.index(b"\xff\x4f\xff\x51") + 42
    depths = {min(1 + (depth & 0x7F), 8 * samples.itemsize) for depth in data[start::3][: samples.shape[2]]}
    if len(depths) > 1:
        raise ValueError("its channels differ in depth")
    [bits] = depths
    return samples >> (8 * samples.itemsize - bits), bits


def _jpeg_samples(jpeg: ImageFile.ImageFile, transform: int | None) -> np.ndarray:
    """`ColorTransform` says whether the channels are luma and chroma, unless the JPEG has Adobe's marker."""
    if jpeg.mode != "L":
        stored = ""  # As libjpeg finds it.
        if transform is not None and "adobe_transform" not in jpeg.info:
            stored = {"RGB": "YCbCr", "CMYK": "YCbCrK"}[jpeg.mode] if transform else jpeg.mode
        # Pillow would also invert CMYK; in a PDF that is the job of `Decode`.
        jpeg.tile = [jpeg.tile[0]._replace(args=(jpeg.mode, stored))]
    return np.atleast_3d(np.asarray(jpeg))
