"""What keeps other sites' pages out, whatever the authentication is."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SafetyHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # The console's files are checked on each load, so that an upgrade never mixes two versions.
                headers["Cache-Control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        await self.app(scope, receive, send_with_headers)


def same_origin(allowed: frozenset[str]) -> Callable[[Request], Awaitable[None]]:
    """A dependency that refuses calls from other sites' pages, to which a browser would add the user's cookies."""

    async def check(request: Request) -> None:
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site")
        if site is not None:  # browsers send it over HTTPS and to loopback, and a proxy that rewrites Host keeps it
            ours = site in ("same-origin", "none")
        else:
            ours = origin is None or urlsplit(origin).netloc == request.headers.get("host")
        if not ours and origin not in allowed:
            raise HTTPException(403, "Another site's page may not call this API, unless create_app's origins lists it.")

    return check
