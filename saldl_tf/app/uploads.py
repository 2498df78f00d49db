"""Takes a file from the browser."""

import re
import shutil
from pathlib import Path, PurePath

from aiohttp import web

MOST_BYTES = 2 * 10**9
TOO_LARGE = f"it is over {MOST_BYTES // 10**9} GB; name it in the command instead: saldl app FILE"
_CHUNK, _STEM_BYTES, _MOST_FOLDERS = 2**20, 200, 8


async def receive(request: web.Request, folder: Path) -> tuple[Path, Path]:
    """Stores the body in an empty folder. Returns its path, and the folders that the user had it in."""
    *folders, name = map(_plain, request.query.get("name", "").split("/"))
    try:
        if request.content_length is None:
            raise web.HTTPLengthRequired(text="an upload must say its size")
        if request.content_length > MOST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MOST_BYTES, request.content_length, text=TOO_LARGE)
        with (folder / name).open("xb") as file:
            async for chunk in request.content.iter_chunked(_CHUNK):
                file.write(chunk)
    except BaseException:  # Also when the browser gives up.
        shutil.rmtree(folder)
        raise
    return folder / name, Path(*folders[-_MOST_FOLDERS:])


def _plain(name: str) -> str:
    """One step of a path, which leads nowhere else and leaves room for a suffix."""
    path = PurePath(re.sub(r"[\x00-\x1f\\]|(?<=^.):|^\.*$", "_", name))
    stem, suffix = (path.stem, path.suffix) if len(path.suffix) < 8 else (path.name, "")
    return stem.encode(errors="replace")[:_STEM_BYTES].decode(errors="ignore") + suffix
