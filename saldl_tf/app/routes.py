"""What the page asks of the server. Handlers run on the event loop, and hand slow work to threads."""

import asyncio
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct

from saldl_tf.app import uploads, words
from saldl_tf.app.display import TILE_SIDE, Tile
from saldl_tf.app.documents import Picture
from saldl_tf.app.reopening import matched
from saldl_tf.app.sample import write_sample
from saldl_tf.app.saving import Job
from saldl_tf.app.scheduler import Scheduler
from saldl_tf.app.workspace import PARTS_AT_ONCE, Workspace
from saldl_tf.batch.stamp import digest
from saldl_tf.errors import InputError, look_up
from saldl_tf.files.formats.format import Saving
from saldl_tf.files.formats.table import INPUT_SUFFIXES, PICTURES
from saldl_tf.files.suffixes import FORMAT_NAMES, SAME
from saldl_tf.restoring.corrections import Correction, corrected
from saldl_tf.restoring.plan import Plan
from saldl_tf.restoring.plan_file import read_plans

_STATIC = Path(__file__).parent / "static"
# Windows takes these from its registry, where they are often wrong.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _Edit(Struct):
    """With no correction, the plan goes back to what was found."""

    revision: str
    correction: Correction | None
    gesture: str | None = None


class _Smoothing(Struct):
    smooth: Annotated[float, Meta(ge=0, le=1)]
    everywhere: bool = False
    gesture: str | None = None


class _Save(Struct):
    """With no file, all are saved."""

    file: int | None = None
    plan: bool = False
    format: str | None = None
    lossless: bool = False


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A failure is one line of text for the page to show."""
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except (msgspec.DecodeError, msgspec.ValidationError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    except (InputError, OSError, MemoryError) as error:
        raise web.HTTPUnprocessableEntity(text=words.reason(error)) from error
    except Exception as error:  # Whatever one file does to a library, the others go on.
        logging.getLogger(__name__).error("error: %s: %s", request.path, words.reason(error))
        raise web.HTTPInternalServerError(text=words.reason(error)) from error


class Routes:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._history, self._scheduler = (
            workspace,
            workspace.history,
            Scheduler(PARTS_AT_ONCE),
        )
        self._job: Job | None = None

    def table(self) -> list[web.RouteDef]:
        picture = r"/api/pictures/{id:\d{1,9}}"
        return [
            web.get("/", self._static),
            *(web.get(f"/static/{path.name}", self._static) for path in _STATIC.iterdir()),
            web.get("/api/choices", self._choices),
            web.get("/api/files", self._files),
            web.post("/api/files", self._upload),
            web.post("/api/plan", self._reopen),
            web.post("/api/sample", self._sample),
            web.delete(r"/api/files/{id:\d{1,9}}", self._close),
            web.get(picture, self._describe),
            web.get(f"{picture}/size", self._size),
            web.get(f"{picture}/overview", self._overview),
            web.get(f"{picture}/{{side:before|after}}", self._tile),
            web.post(f"{picture}/edit", self._edit),
            web.post(f"{picture}/smooth", self._smooth),
            web.post("/api/{way:undo|redo}", self._step),
            web.post("/api/saving", self._save),
            web.get("/api/saving", self._saving),
            web.delete("/api/saving", self._cancel),
            web.get("/api/saving/result", self._download),
        ]

    async def stop(self, _: web.Application) -> None:
        self._workspace.stopping.set()
        self._scheduler.stop()
        if self._job:
            self._job.cancel.set()

    async def _static(self, request: web.Request) -> web.Response:
        path = _STATIC / (request.path.rpartition("/")[2] or "index.html")
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")

    async def _choices(self, _: web.Request) -> web.Response:
        return web.json_response(
            {
                "kinds": words.KINDS,
                "formats": {each.suffixes[0][1:]: each.lossy for each in PICTURES if each.suffixes},
                "suffixes": sorted(INPUT_SUFFIXES),
                "mostBytes": uploads.MOST_BYTES,
                "tooLarge": uploads.TOO_LARGE,
                "tileSide": TILE_SIDE,
            }
        )

    async def _files(self, _: web.Request) -> web.Response:
        return self._list()

    def _list(self, show: int | None = None, added: int | None = None) -> web.Response:
        """`show` is the picture that the page should turn to."""
        workspace, opening = self._workspace, self._workspace.opening
        files: dict[int, dict[str, Any]] = {
            each.id: {
                "id": each.id,
                "name": each.name,
                "error": each.error and words.reason(each.error),
                "pictures": [],
            }
            for each in workspace.listed()
        }
        for picture in workspace.pictures:
            if picture.document.id in files:
                files[picture.document.id]["pictures"].append({"id": picture.id, "label": picture.label})
        return web.json_response(
            {
                "files": [*files.values()],
                "opening": opening,
                "show": show,
                "added": added,
                "can": self._history.can,
            }
        )

    async def _upload(self, request: web.Request) -> web.Response:
        return await self._add(*await uploads.receive(request, self._workspace.new_folder()))

    async def _reopen(self, request: web.Request) -> web.Response:
        path, _ = await uploads.receive(request, self._workspace.new_folder())
        try:
            saved = await asyncio.to_thread(read_plans, path)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{path}: ")) from error
        listed = set(self._workspace.listed())
        pictures = (picture for picture in self._workspace.pictures if picture.document in listed)
        found, now = await asyncio.to_thread(matched, saved, pictures), self._history.now
        plans = {**now.plans, **{picture.id: plan for picture, plan in found.items()}}
        smooth = {**now.smooth, **{picture.document.id: plan.smooth for picture, plan in found.items()}}
        self._history.add(dataclasses.replace(now, plans=plans, smooth=smooth), next(iter(found)).id)
        return web.json_response({"pages": len(found)})

    async def _sample(self, _: web.Request) -> web.Response:
        return await self._add(await asyncio.to_thread(write_sample, self._workspace.new_folder()), Path())

    async def _add(self, path: Path, branch: Path) -> web.Response:
        document = await asyncio.to_thread(self._workspace.add_copy, path, branch)
        return self._list(self._workspace.first_of(document), added=document.id)

    async def _close(self, request: web.Request) -> web.Response:
        document, now = _by_id(self._workspace.documents, request), self._history.now
        changes = dataclasses.replace(now, closed=now.closed | {document.id})
        self._history.add(changes, self._workspace.first_of(document))
        return self._list()

    async def _size(self, request: web.Request) -> web.Response:
        """Decodes a picture for the viewer, which can then show it while it is looked at."""
        decoded = await self._workspace.decoded(_by_id(self._workspace.pictures, request))
        height, width = decoded.page.pixels.shape[:2]
        return web.json_response({"width": width, "height": height, "turn": decoded.display.turn()})

    async def _describe(self, request: web.Request) -> web.Response:
        picture = _by_id(self._workspace.pictures, request)
        findings, plan = await self._workspace.look_at(picture), self._workspace.plan(picture)
        return web.json_response(
            {
                **{name: getattr(plan, name) for name in ("width", "height", "dpi", "smooth")},
                **{name: getattr(findings, name) for name in ("turn", "focus", "damage")},
                "id": picture.id,
                "revision": _revision(plan),
                "edited": (plan.regions, plan.dpi) != (findings.plan.regions, findings.plan.dpi),
                "summary": words.summary(plan),
                "restores": bool(plan.restored),
                "regions": [words.describe(region, plan) for region in plan.regions],
                "can": self._history.can,
            }
        )

    async def _overview(self, request: web.Request) -> web.Response:
        findings = await self._workspace.look_at(_by_id(self._workspace.pictures, request))
        return web.Response(body=findings.overview, content_type="image/jpeg")

    async def _tile(self, request: web.Request) -> web.Response:
        tile, pixels = msgspec.convert(dict(request.query), Tile, strict=False), None
        decoded = await self._workspace.decoded(_by_id(self._workspace.pictures, request))
        if request.match_info["side"] == "after":
            preview = decoded.preview(self._plan_at(await self._seen(request), request.query.get("revision")))
            await self._scheduler.restore(preview, window := tile.window(preview.shape))
            pixels = await asyncio.to_thread(preview.crop, window)
        return web.Response(
            body=await asyncio.to_thread(decoded.display.tile, tile, pixels), content_type="image/bmp"
        )

    async def _edit(self, request: web.Request) -> web.Response:
        edit, picture = msgspec.json.decode(await request.read(), type=_Edit), await self._seen(request)
        # An edit that has arrived is made, even if the page is reloaded while its area is measured.
        await asyncio.shield(self._apply(edit, picture))
        return await self._describe(request)

    async def _apply(self, edit: _Edit, picture: Picture) -> None:
        plan = self._plan_at(picture, edit.revision)
        if edit.correction:
            stored = (await self._workspace.decoded(picture)).stored
            plan = await asyncio.to_thread(corrected, plan, edit.correction, stored, self._workspace.workers)
            self._plan_at(picture, edit.revision)
        plans = {**self._history.now.plans, picture.id: plan}
        if not edit.correction:
            del plans[picture.id]
        self._history.add(dataclasses.replace(self._history.now, plans=plans), picture.id, edit.gesture)

    async def _smooth(self, request: web.Request) -> web.Response:
        wish, picture = msgspec.json.decode(await request.read(), type=_Smoothing), await self._seen(request)
        now, documents = (
            self._history.now,
            self._workspace.listed() if wish.everywhere else [picture.document],
        )
        smooth = {**now.smooth, **{document.id: wish.smooth for document in documents}}
        self._history.add(dataclasses.replace(now, smooth=smooth), picture.id, wish.gesture)
        return await self._describe(request)

    async def _step(self, request: web.Request) -> web.Response:
        step = self._history.undo if request.match_info["way"] == "undo" else self._history.redo
        return self._list(step())

    async def _save(self, request: web.Request) -> web.Response:
        wish = msgspec.json.decode(await request.read(), type=_Save)
        if self._job and self._job.state == "running":
            raise web.HTTPConflict(text="files are being saved already")
        look_up({SAME: "", **FORMAT_NAMES}, wish.format or SAME, "format")
        documents = [each for each in self._workspace.listed() if wish.file in (None, each.id)]
        if not documents:
            raise InputError("there is no file to save")
        if self._job:
            self._job.discard()
        saving = None if wish.plan else Saving(format=wish.format, lossless=wish.lossless)
        self._job = Job(self._workspace, documents, saving)
        asyncio.get_running_loop().run_in_executor(None, self._job.run)
        return await self._saving(request)

    async def _saving(self, _: web.Request) -> web.Response:
        return web.json_response(self._job and self._job.status())

    async def _cancel(self, request: web.Request) -> web.Response:
        if self._job:
            self._job.cancel.set()
        return await self._saving(request)

    async def _download(self, _: web.Request) -> web.StreamResponse:
        if not (path := self._job and self._job.result):
            raise web.HTTPNotFound(text="nothing has been saved")
        disposition = f"attachment; filename*=UTF-8''{quote(words.as_text(path.name), safe='')}"
        return web.FileResponse(path, headers={"Content-Disposition": disposition})

    async def _seen(self, request: web.Request) -> Picture:
        await self._workspace.look_at(picture := _by_id(self._workspace.pictures, request))
        return picture

    def _plan_at(self, picture: Picture, revision: str | None) -> Plan:
        if _revision(plan := self._workspace.plan(picture)) != revision:
            raise web.HTTPConflict(text="the page was changed in another window")
        return plan


def _by_id[T](items: Sequence[T], request: web.Request) -> T:
    if (number := int(request.match_info["id"])) >= len(items):
        raise web.HTTPNotFound(text="it is not open")
    return items[number]


def _revision(plan: Plan) -> str:
    return digest(msgspec.json.encode(plan).decode())
