"""The book on this machine. A request can only name a figure and set its bounded controls."""

import json
import socket
import warnings
import webbrowser
from contextlib import closing, suppress
from functools import cache
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gramian.book import pages
from gramian.book.contents import Module, modules
from gramian.book.rehearsal import Rehearsals

HOST = "127.0.0.1"
USUAL_PORT = 8478  # tried first, because a browser remembers progress for each port apart
LONGEST_STATE = 16_000  # characters
POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'"


def serve(port: int = 0, browser: bool = True) -> None:
    """Serve the book on 127.0.0.1 until Ctrl-C. Port 0 means 8478, or else any that is free."""
    with _listen(port) as listener, closing(Rehearsals()) as rehearsals:
        rehearsals.read_ahead()
        run(rehearsals, listener, browser)


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise ValueError(f"The port must be between 0 and 65535; got {port}.")
    try:
        return socket.create_server((HOST, port or USUAL_PORT))
    except OSError as error:
        if not port:
            return socket.create_server((HOST, 0))
        raise OSError(f"Cannot serve on port {port}: {error.strerror}. Try another.") from error


def run(rehearsals: Rehearsals, listener: socket.socket, browser: bool) -> None:
    # Nagle's algorithm would hold back each frame for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://{HOST}:{listener.getsockname()[1]}/"
    config = uvicorn.Config(
        application(rehearsals),
        http="h11",  # which refuses an overlong request line or header
        ws="none",
        log_level="warning",
        timeout_keep_alive=600,
        timeout_graceful_shutdown=1,
        headers=[("Content-Security-Policy", POLICY), ("X-Content-Type-Options", "nosniff")],
    )
    print(f"The book is open at {url} (Ctrl-C closes it).", flush=True)
    if browser:
        Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    # Readers drag fits into failure on purpose. Captions tell them, not the terminal.
    quiet = warnings.catch_warnings(action="ignore", category=UserWarning)
    with quiet, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def application(rehearsals: Rehearsals) -> Starlette:
    """Every route is a GET, and none reads a body."""
    by_url = {module.url: module for module in modules().values()}
    search_script = cache(pages.search_script)

    def page(request: Request) -> Response:
        url = request.path_params.get("url", "index.html")
        if url == "index.html":
            return HTMLResponse(pages.contents_page())
        if url not in by_url:
            raise HTTPException(404, "The book has no such page.")
        return HTMLResponse(pages.module_page(by_url[url]))

    def search(request: Request) -> Response:
        return Response(search_script(), media_type="text/javascript")

    def stage(request: Request) -> Response:
        module, name = _named_figure(request)
        for each in module.figure_names:  # or a neighbour's rehearsal would slow the first drags
            rehearsals.prepare(module, each)
        return HTMLResponse(pages.stage_html(module.figure(name)))

    def frame(request: Request) -> Response:
        module, name = _named_figure(request)
        state = request.query_params.get("state", "{}")
        if len(state) > LONGEST_STATE:
            raise HTTPException(414, f"A state has at most {LONGEST_STATE} characters.")
        rehearsals.prepare(module, name)
        figure = module.figure(name)
        try:
            values = figure.read(json.loads(state))
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"Bad state: {error}") from error
        return JSONResponse(figure.draw(values))

    routes = [
        Route("/", page),
        Route("/search.js", search),
        Route("/figures/{number:int}/{name}", stage),
        Route("/figures/{number:int}/{name}/frame", frame),
        Mount("/assets", StaticFiles(directory=pages.ASSETS)),
        Route("/{url}", page),
    ]
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    return Starlette(routes=routes, middleware=[hosts])


def _named_figure(request: Request) -> tuple[Module, str]:
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise HTTPException(403, "Only the book's own pages may ask for figures.")
    module, name = modules().get(request.path_params["number"]), request.path_params["name"]
    if module is None or name not in module.figure_names:
        raise HTTPException(404, "The book has no such figure.")
    return module, name
