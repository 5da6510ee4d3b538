"""Keeps out whoever lacks the token, and any other site that would reach the page through the browser."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
MAX_BODY = 64 * 1024
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = (
    "This address lacks the token, or has that of an earlier start.\n"
    "Open the address that `interlock ui` printed."
)
_OTHER_SITE = "Another site may not use this page."


class Guards:
    """The token is in the path. A cookie would also go to every other port, such as an agent's dev server."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = [name + (f":{port}" if port != 80 else "") for name in (LOOPBACK, "localhost")]

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers, is_read = Headers(scope=scope), scope["method"] in ("GET", "HEAD")
        if (host := headers.get("host")) not in self._hosts:  # another site's name can lead to loopback
            return 403, f"The page answers only as {' or '.join(self._hosts)}."
        origin = f"http://{host}"
        if headers.get("origin", origin if is_read else None) != origin:
            return 403, _OTHER_SITE
        # A person may follow a link here, as from a terminal that is itself a web page.
        is_visit = is_read and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_visit:
            return 403, _OTHER_SITE
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not compare_digest(given.encode(errors="replace"), self._token):
            return 403, _NO_TOKEN
        if not is_read and (
            "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY
        ):
            return 413, f"A request must give its length, which is at most {MAX_BODY:,} bytes."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        app = PlainTextResponse(f"{refusal[1]}\n", refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)
