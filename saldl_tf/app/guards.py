"""Lets in only the browser that was given the address."""

import dataclasses
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

HOST = "127.0.0.1"

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclasses.dataclass(frozen=True)
class Guard:
    port: int
    token: str = dataclasses.field(default_factory=secrets.token_urlsafe)

    @property
    def address(self) -> str:
        return f"http://{self._host}/?token={self.token}"

    @property
    def _host(self) -> str:
        return HOST if self.port == 80 else f"{HOST}:{self.port}"

    @property
    def _cookie(self) -> str:
        """Browsers share cookies among the ports of a host, and two apps may run at once."""
        return f"saldl-{self.port}"

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        headers, origin = request.headers, f"http://{self._host}"
        if headers.get("Host") != self._host or headers.get("Origin", origin) != origin:
            raise web.HTTPForbidden(text=f"This app answers only its own page, at {origin}.")
        # A page on another port gets the cookie sent too, and for an image or a link it names no origin.
        own = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin") or request.path == "/"
        if not (
            self._is(request.query.get("token")) or (own and self._is(request.cookies.get(self._cookie)))
        ):
            raise web.HTTPForbidden(text="Open the whole address that saldl app printed, with its token.")
        return await handler(request)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)
        if self._is(request.query.get("token")):
            response.headers["Set-Cookie"] = f"{self._cookie}={self.token}; HttpOnly; Path=/; SameSite=Strict"

    def _is(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self.token.encode())
