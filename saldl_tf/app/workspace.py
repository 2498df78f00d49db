"""All that the app holds: its files, and the user's changes. So the page can be reloaded."""

import asyncio
import dataclasses
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import cachetools

from saldl_tf.app.documents import Decoded, Document, Findings, Picture
from saldl_tf.app.history import History
from saldl_tf.batch.sources import Source, open_sources
from saldl_tf.files.browsing import Browser
from saldl_tf.restoring.plan import Plan
from saldl_tf.runtime.catalogue import load_model
from saldl_tf.runtime.cores import CORES
from saldl_tf.runtime.tiling import Workers

PARTS_AT_ONCE = min(CORES, 6)  # A view has about so many, and each takes some 150 MB.
_DECODED_PICTURES = 2


class Workspace:
    """Ids are places in `documents` and `pictures`, which only grow.

    Attributes:
        opening: whether the files that the command named are still being listed.
        workers: for looking at pictures. They do not queue behind a file that is being saved.
    """

    def __init__(self, scratch: Path) -> None:
        self.documents: list[Document] = []
        self.pictures: list[Picture] = []
        self.history, self.opening, self.stopping = History(), False, threading.Event()
        self.workers = Workers(ThreadPoolExecutor(CORES), self.stopping)
        self._renderers = Workers(ThreadPoolExecutor(2 * PARTS_AT_ONCE), self.stopping)
        self._scratch, self._browser, self._adding = scratch, Browser(), threading.Lock()
        self._in_memory: cachetools.LRUCache[Picture, Decoded] = cachetools.LRUCache(_DECODED_PICTURES)
        self._using_memory = threading.Lock()
        # Pages that are flipped past wait here, and are dropped with their requests before they cost memory.
        self._decoder, self._lookers = ThreadPoolExecutor(1), ThreadPoolExecutor(_DECODED_PICTURES)

    def begin(self, inputs: Sequence[Path], threads: Executor) -> None:
        """Opens the command's files, and loads the usual models, while the browser starts."""

        def work() -> None:
            try:
                with open_sources(inputs) as sources:
                    for source in sources:
                        # As for `restore`, earlier results in a folder are not inputs.
                        if not self.stopping.is_set() and (
                            source.made_by != "restore" or source.path in inputs
                        ):
                            self._add(source, source.name)
            finally:
                self.opening = False
            for name in ("detector", "print"):
                load_model(name)

        self.opening = bool(inputs)
        threads.submit(work)

    def close(self) -> None:
        for pool in (self._decoder, self._lookers):
            pool.shutdown(cancel_futures=True)
        self._browser.close()

    def new_folder(self) -> Path:
        """An empty one, which goes when the app stops."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def add_copy(self, path: Path, branch: Path) -> Document:
        """Lists a file of the scratch folder, which the user had in the folder `branch`."""
        with open_sources([path]) as [source]:
            return self._add(dataclasses.replace(source, branch=branch), (branch / path.name).as_posix())

    def listed(self) -> list[Document]:
        return [document for document in self.documents if document.id not in self.history.now.closed]

    def first_of(self, document: Document) -> int | None:
        return next((picture.id for picture in self.pictures if picture.document is document), None)

    async def decoded(self, picture: Picture) -> Decoded:
        """For the viewer. The last few stay in memory."""
        if kept := self._kept(picture):
            return kept
        return await asyncio.wrap_future(self._decoder.submit(self._decode, picture))

    async def look_at(self, picture: Picture) -> Findings:
        """Finds its halftones, once. One that is not in view does not displace one that is."""
        if picture.findings:
            return picture.findings
        return await asyncio.wrap_future(self._lookers.submit(self._look_at, picture))

    def plan(self, picture: Picture) -> Plan:
        """As it stands, for a picture that has been looked at or corrected."""
        plan = self.history.now.plans.get(picture.id) or (picture.findings and picture.findings.plan)
        assert plan
        return dataclasses.replace(plan, smooth=self.history.now.smooth.get(picture.document.id, 0.0))

    def _add(self, source: Source, given: str) -> Document:
        with self._adding:
            document = Document(len(self.documents), source, given, self._browser, self.workers)
            for mark, label in zip(document.marks, document.labels(), strict=True):
                self.pictures.append(Picture(len(self.pictures), document, mark, label))
            self.documents.append(document)
        return document

    def _kept(self, picture: Picture) -> Decoded | None:
        with self._using_memory:
            return self._in_memory.get(picture)

    def _decode(self, picture: Picture) -> Decoded:
        if not (decoded := self._kept(picture)):
            with picture.document.read(picture.mark) as (_, page):
                decoded = Decoded(page, self._renderers)
            with self._using_memory:
                self._in_memory[picture] = decoded
        return decoded

    def _look_at(self, picture: Picture) -> Findings:
        with picture.looking:
            if picture.findings:
                return picture.findings
            # An entry of an archive is unpacked again, in case it is an animation, whose frames all count.
            if (decoded := self._kept(picture)) and not picture.mark.entry:
                picture.findings = decoded.findings(picture.document.planner)
            else:
                with picture.document.read(picture.mark) as (planner, page):
                    picture.findings = Decoded(page, self._renderers).findings(planner)
            return picture.findings
