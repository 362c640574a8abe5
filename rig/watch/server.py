"""The web server. Every page is made from the records: no file is ever served by its path."""

import hmac
import secrets
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

import flask
import waitress
from werkzeug.exceptions import Forbidden

from rig.errors import UserError
from rig.subjects import registry
from rig.watch.alerts import Alerts, OwedFluid
from rig.watch.sessions import SessionTile, SessionWatcher

_POLL_S = 1.0
_STALE_S = 10.0


@dataclass
class LiveView:
    """What the last look at the data folder found."""

    tiles: list[SessionTile] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    looked_s: float = 0.0


def make_app(data: Path, view: LiveView, token: str) -> WSGIApplication:
    """With a token, every path must begin with it. With none, the host must be this computer."""
    app = flask.Flask(__name__, static_folder=None, template_folder=".")
    app.config["TRUSTED_HOSTS"] = None if token else ["127.0.0.1", "localhost"]
    drawing = threading.Lock()  # Matplotlib's style is global

    def render(name: str, **more: object) -> str:
        stale = time.monotonic() - view.looked_s > _STALE_S
        late = ["The data folder is slow to answer, so this may be out of date."] if stale else []
        return flask.render_template(name, tiles=view.tiles, problems=late + view.problems, **more)

    @app.get("/")
    def home() -> str:
        animals = registry.colony(data, read_only=True)
        return render("page.html", animals=animals, nonce=secrets.token_urlsafe())

    @app.get("/tiles")
    def tiles() -> str:
        return render("tiles.html")

    @app.get("/colony")
    def colony() -> str:
        from rig.report.colony import colony_page

        with drawing:
            animals = registry.colony(data, read_only=True)
            return colony_page(data, animals, lambda each: quote("/".join(each.folder.parts[-2:])))

    @app.get(f"/<any({registry.REAL}, {registry.SIMULATED}):kind>/<name>")
    def animal(kind: str, name: str) -> str:
        from rig.report.animal import animal_page

        known = {s.folder.name: s for s in registry.all_subjects(data, kind, read_only=True)}
        with drawing:
            return animal_page(known.get(name) or flask.abort(404))

    @app.errorhandler(UserError)
    def explain(error: UserError) -> flask.Response:
        return flask.Response(str(error), 404, mimetype="text/plain")

    @app.after_request
    def keep_private(response: flask.Response) -> flask.Response:
        response.headers.update({"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"})
        return response

    def with_token(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if hmac.compare_digest((shift_path_info(environ) or "").encode(), token.encode()):
            return app(environ, start_response)
        return Forbidden("Use the whole address that `watch` printed.")(environ, start_response)

    return with_token if token else app


def serve(data: Path, port: int, share: bool, alerts_file: Path | None, owed_hour: int) -> None:
    """Print the address, and watch until interrupted."""
    if not data.is_dir():
        raise UserError(f"{data} is not a folder. Give the data_dir of your rig file.")
    alerts = Alerts(alerts_file) if alerts_file else None
    view, watcher = LiveView(), SessionWatcher(data.resolve())
    token = secrets.token_urlsafe(16) if share else ""
    host = "0.0.0.0" if share else "127.0.0.1"
    try:
        server = waitress.create_server(make_app(watcher.data, view, token), host=host, port=port)
    except OSError as error:
        raise UserError(f"Cannot use port {port}: {error.strerror}. Give another --port.") from None

    def look() -> None:
        for text in watcher.poll():
            if alerts:
                alerts.add(text)
        view.tiles = watcher.tiles()
        view.problems = watcher.problems + (alerts.failures() if alerts else [])
        if alerts and not sender.is_alive():
            view.problems.append("Alerts have stopped. See the terminal, and start watch again.")
        view.looked_s = time.monotonic()

    if alerts:
        owed = OwedFluid(watcher.data, owed_hour)
        sender = threading.Thread(target=_keep_sending, args=(alerts, owed), daemon=True)
        sender.start()
        print(f"Addresses for alerts: {len(alerts.services)}")
    look()
    threading.Thread(target=server.run, daemon=True).start()
    name, path = (socket.gethostname(), f"{token}/") if share else (host, "")
    print(f"Open http://{name}:{server.effective_port}/{path}\nCtrl-C stops it.", flush=True)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(_POLL_S)
            with suppress(OSError):  # the page says so if it lasts
                look()


def _keep_sending(alerts: Alerts, owed: OwedFluid) -> None:
    while True:
        with suppress(OSError):
            for text in owed.poll():
                alerts.add(text)
        alerts.send_due()
        time.sleep(_POLL_S)
