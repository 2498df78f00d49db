"""Restores what is in view first, and then what lies around it."""

import asyncio
import itertools
import math
from concurrent.futures import ThreadPoolExecutor

from saldl_tf.app.preview import Part, Preview
from saldl_tf.runtime.tiling import Window, grown

_AHEAD = 1024  # Pixels around the view that are restored before anyone pans there.

_Job = tuple[Preview, Part]


class Scheduler:
    """Lives on the event loop, so it needs no locks. It runs `width` parts at a time.

    A network cannot be stopped within a part, so as many again may be finishing for an earlier plan.
    """

    def __init__(self, width: int) -> None:
        self._width, self._preparer = width, ThreadPoolExecutor(1)
        self._wanted: list[list[_Job]] = []
        self._ahead: dict[_Job, float] = {}
        self._running: dict[_Job, asyncio.Future[None]] = {}

    async def restore(self, preview: Preview, window: Window) -> None:
        """Returns once the preview has the window."""
        self._ahead = {job: distance for job, distance in self._ahead.items() if job[0] is preview}
        parts = await self._parts(preview, window)
        self._wanted.append(jobs := [(preview, part) for part in parts])
        try:
            self._start()
            await self._look_ahead(preview, window)
            while missing := [job for job in jobs if job[1] not in preview.done]:
                self._start()
                own = {self._running[job] for job in missing if job in self._running}
                ended, _ = await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)
                for future in own & ended:
                    future.result()
        finally:
            self._wanted = [each for each in self._wanted if each is not jobs]
        self._start()

    def stop(self) -> None:
        self._ahead.clear()

    async def _parts(self, preview: Preview, window: Window) -> list[Part]:
        """One at a time, so that most plans which a slider passes through are dropped unprepared."""
        return await asyncio.wrap_future(self._preparer.submit(preview.parts, window))

    async def _look_ahead(self, preview: Preview, window: Window) -> None:
        centre = [(span.start + span.stop) / 2 for span in window[::-1]]
        for part in await self._parts(preview, grown(window, _AHEAD, preview.shape)):
            distance = math.dist(centre, [(part[0] + part[2]) / 2, (part[1] + part[3]) / 2])
            self._ahead[preview, part] = min(distance, self._ahead.get((preview, part), math.inf))

    def _start(self) -> None:
        for job in itertools.chain(*self._wanted):
            own = sum(preview is job[0] for preview, _ in self._running)
            if own < self._width and len(self._running) < 2 * self._width:
                self._run(job)
        while self._ahead and len(self._running) < self._width:
            del self._ahead[job := min(self._ahead, key=self._ahead.__getitem__)]
            self._run(job)

    def _run(self, job: _Job) -> None:
        preview, part = job
        if job in self._running or part in preview.done:
            return

        def ended(future: asyncio.Future[None]) -> None:
            del self._running[job]
            if not (future.cancelled() or future.exception()):  # Whoever waits for a failure is told of it.
                self._start()

        self._running[job] = asyncio.get_running_loop().run_in_executor(None, preview.render, part)
        self._running[job].add_done_callback(ended)
