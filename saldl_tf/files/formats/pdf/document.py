"""Replaces the images of a PDF, and leaves its text, vectors and layout alone."""

import contextlib
import dataclasses
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name

from saldl_tf.errors import InputError
from saldl_tf.files.formats.format import Change, Saving, decoding, lanes_for
from saldl_tf.files.formats.pdf.drawing import Draw, draws, is_stream
from saldl_tf.files.formats.pdf.editing import OUR_PREFIX
from saldl_tf.files.formats.pdf.figures import Figure, find_figures, size_of
from saldl_tf.files.formats.pdf.images import is_stencil
from saldl_tf.files.formats.pdf.inline import InlineImages
from saldl_tf.files.formats.pdf.replacing import Replacer
from saldl_tf.files.formats.pdf.spool import Spool
from saldl_tf.files.page import Page, check_pages, check_size
from saldl_tf.runtime.cores import overlapped


class PdfFile:
    suffix, animated = ".pdf", False

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as pdf:
            self.count, self.pixels = len(pdf.pages), 0
            check_pages(self.count)
            for image in (draw.image for canvas in draws(pdf) for draw in canvas):
                for part in filter(is_stream, (image, image.get(Name.Mask), image.get(Name.SMask))):
                    width, height = size_of(part)
                    check_size(width, height)
                    self.pixels = max(self.pixels, width * height)

    def pages(self) -> Iterator[Page]:
        """Each figure that can be decoded, once."""
        with self._open() as pdf:
            for figure in find_figures(pdf, InlineImages(pdf)):
                with contextlib.suppress(InputError), decoding():
                    yield figure.decode()

    def rewrite(self, change: Change, file: BinaryIO, stamp: bytes, saving: Saving, notes: list[str]) -> bool:
        """Writes the document with each figure through `change`, if one changes. Returns whether one did.

        Args:
            notes: gains a line for each figure that is damaged, or has to be left as it was.
        """
        changed: set[int] = set()
        with self._open() as pdf, tempfile.TemporaryFile() as scratch:
            spool = Spool(scratch)
            replacer = Replacer(pdf, spool, lossless=saving.lossless)
            with decoding():
                figures = find_figures(pdf, inline := InlineImages(pdf))
            results = itertools.chain.from_iterable(
                overlapped(lambda job: job.old and change(job.old), _decoded(run, saving), lanes_for(self))
                for run in _independent_runs(figures)
            )
            for (figure, old, note), new in results:
                notes += [note] * bool(note)
                if not (old and new):
                    continue
                pixels = np.broadcast_to(new.pixels, old.pixels.shape)
                if not (np.array_equal(pixels, old.pixels) and np.array_equal(new.alpha, old.alpha)):  # type: ignore[arg-type]
                    changed |= {stack[0].page for stack in figure.stacks}
                    with decoding():
                        replacer.replace(figure, dataclasses.replace(old, alpha=new.alpha), pixels)
            if changed:
                with decoding():
                    inline.put_back(but_for=changed)
                    replacer.finish()
                spool.save(pdf, file, stamp)
        return bool(changed)

    def _open(self) -> pikepdf.Pdf:
        with decoding(), contextlib.suppress(pikepdf.PasswordError):
            pdf = pikepdf.open(self.path)
            if not pdf.is_encrypted:
                _check_whole(self.path)
                return pdf
            pdf.close()
        raise InputError("is a locked PDF; remove its password first")


def _check_whole(path: Path) -> None:
    """qpdf opens a cut-off file by rebuilding what is left, which may lack pages."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**16))
        if b"%%EOF" not in file.read():
            raise ValueError("it is cut off")


class _Decoded(NamedTuple):
    figure: Figure
    old: Page | None
    note: str


def _decoded(figures: list[Figure], saving: Saving) -> Iterator[_Decoded]:
    for whole in figures:
        if not (figure := _chosen(whole, saving)).stacks:
            continue
        try:
            with decoding():
                old = figure.decode()
            _check_replaceable(figure, whole, saving)
        except InputError as error:
            yield _Decoded(figure, None, f"{figure} is left as it was: {error}")
        else:
            yield _Decoded(figure, old, f"{figure} is damaged: {old.damage}" if old.damage else "")


def _independent_runs(figures: list[Figure]) -> list[list[Figure]]:
    """A figure is decoded before the last one is replaced. So where they share an image, a new run starts."""
    runs: list[list[Figure]] = []
    before: set[tuple[int, int]] = set()
    for figure in figures:
        images = {draw.image.objgen for draw in figure.stacks[0]}
        if not runs or images & before:
            runs.append([])
        runs[-1].append(figure)
        before = images
    return runs


def _chosen(figure: Figure, saving: Saving) -> Figure:
    """With only its places on the pages that may change."""
    stacks = [stack for stack in figure.stacks if saving.takes(stack[0].page)]
    return dataclasses.replace(
        figure, stacks=stacks, shared=figure.shared or len(stacks) < len(figure.stacks)
    )


def _check_replaceable(figure: Figure, whole: Figure, saving: Saving) -> None:
    others = {stack[0].canvas.objgen for stack in whole.stacks if not saving.takes(stack[0].page)}
    if any(stack[0].canvas.objgen in others for stack in figure.stacks):
        raise InputError("is in a form that a page which was not chosen also draws")
    if is_stencil(figure.stacks[0][0].image) and any(_has_soft_masks(stack[0]) for stack in figure.stacks):
        raise InputError("is a stencil that may be under a soft mask")


def _has_soft_masks(draw: Draw) -> bool:
    states = draw.resources.get(Name.ExtGState, {}).items()
    return any(
        isinstance(state.get(Name.SMask), Dictionary)
        for name, state in states
        if not name.startswith(OUR_PREFIX)
    )
