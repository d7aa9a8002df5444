"""The workbench's server. It keeps no state, and reads and writes none of the user's files."""

import os
import secrets
import socket
import threading
import webbrowser
from importlib import resources
from pathlib import Path
from typing import Any, Self

from flask import Flask, Response, abort, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.serving import WSGIRequestHandler, make_server

from neurosil.algorithms.recurrent.storage import RULES
from neurosil.core.errors import InputError, NeurosilError, ToolError
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Record, first_problem
from neurosil.files.patterns import read_patterns
from neurosil.files.source import InMemory
from neurosil.flows.options import File
from neurosil.flows.workbench import memories
from neurosil.flows.workbench.recall import Probing, recall
from neurosil.report.templates import fill

MAX_REQUEST_BYTES = 4 << 20
_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
#: One job at a time: MyHDL's converter, matplotlib's settings and the warning filters belong to the whole process.
_WORKING = threading.Lock()


class _Notes(Progress):
    def __init__(self) -> None:
        self.notes = list[str]()

    def note(self, message: str) -> None:
        if not message.startswith("Scoring on"):  # the page has its own probe
            self.notes.append(message)


class _Quiet(WSGIRequestHandler):
    """The log would repeat the token."""

    timeout = 60

    def log(self, type: str, message: str, *args: Any) -> None:
        pass


def _packaged(name: str) -> bytes:
    return resources.files("neurosil").joinpath(name).read_bytes()


def _asked[R: Record](kind: type[R]) -> R:
    try:
        return kind.model_validate_json(request.get_data())
    except ValidationError as error:
        raise InputError(f"Bad input: {first_problem(error).rstrip('.')}.") from error


def _guard(app: Flask, port: int, token: str) -> None:
    """Another site can make a browser send to this port, but cannot forge Host or Origin, or read the token."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (_LOOPBACK, "localhost")}

    @app.before_request
    def admit() -> None:
        host = request.headers.get("Host")
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "The workbench answers only its own page.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that 'neurosil workbench' printed. It changes with each start.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def _explain_errors(app: Flask) -> None:
    @app.errorhandler(NeurosilError)
    def ours(error: NeurosilError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 503 if isinstance(error, ToolError) else 422

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(_: Exception) -> tuple[dict[str, str], int]:
        return {"error": f"The limit is {MAX_REQUEST_BYTES >> 20} MB, in {memories.MAX_PATTERNS} files."}, 413

    @app.errorhandler(HTTPException)
    def others(error: HTTPException) -> tuple[dict[str, str | None], int]:
        return {"error": error.description}, error.code or 500


def _application(start: dict[str, Any], port: int, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, MAX_FORM_PARTS=memories.MAX_PATTERNS)
    _guard(app, port, token)
    _explain_errors(app)

    @app.get(f"/{token}/")
    def page() -> str:
        return fill("workbench.html", start=start, rules=RULES, limits=memories, most_bytes=MAX_REQUEST_BYTES)

    @app.get(f"/{token}/workbench.js")
    def script() -> Response:
        return Response(_packaged("report/workbench.js"), mimetype="text/javascript")

    @app.post(f"/{token}/open")
    def open_files() -> dict[str, Any]:
        files = [(file.filename or "", file.read()) for file in request.files.getlist("files")]
        with _WORKING, memories.on_disk(files) as path:
            return memories.opened(path)

    @app.post(f"/{token}/text")
    def text() -> dict[str, Any]:
        return {"text": _asked(memories.Drawing).text().decode()}

    @app.post(f"/{token}/store")
    def store() -> dict[str, Any]:
        asked, heard = _asked(memories.Storing), _Notes()
        with _WORKING:
            return {"model": memories.encoded(asked.model(heard)), "notes": heard.notes}

    @app.post(f"/{token}/recall")
    def probe() -> dict[str, Any]:
        asked = _asked(Probing)
        with _WORKING:
            return recall(asked)

    return app


class Workbench:
    """A running workbench. It serves `url` until it is closed, or Python ends."""

    def __init__(self, start: dict[str, Any], port: int) -> None:
        try:
            # werkzeug would end the process if it failed to bind a port itself.
            listening = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from error
        with listening:
            port, token = listening.getsockname()[1], secrets.token_urlsafe(24)
            app = _application(start, port, token)
            self._server = make_server(_LOOPBACK, port, app, True, request_handler=_Quiet, fd=listening.fileno())
        self.url = f"http://{_LOOPBACK}:{port}/{token}/"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        self._thread.join()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Workbench at {self.url}>"

    def _repr_html_(self) -> str:
        return f'<a href="{self.url}" target="_blank" rel="noopener noreferrer">Open the workbench</a>'


def workbench(
    data: File | None = None, *, port: int = 0, browser: bool = True, progress: Progress = SILENT
) -> Workbench:
    """Start the Hopfield workbench on 127.0.0.1, and return at once. `wait()` blocks, and `close()` stops it.

    `data` is a file of patterns, a folder of images or a saved Hopfield model; the default is ten digits.
    A `port` of 0 is any that is free. With `browser`, the page is opened.
    """
    if not 0 <= port <= 65535:
        raise InputError(f"--port takes a number from 0 to 65535, not {port}.")
    if data is None:
        digits = InMemory(_packaged("flows/digits.txt"), "The digits")
        start = {"drawing": memories.Drawing.of(digits, read_patterns(digits)).model_dump(), "model": None}
    else:
        start = memories.opened(Path(data))
    bench = Workbench(start, port)
    if browser:  # a browser that runs in the terminal would not return
        threading.Thread(target=webbrowser.open, args=(bench.url,), daemon=True).start()
    return bench
