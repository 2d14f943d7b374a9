"""Serve the explorer to this computer alone, or show it in a notebook."""

import importlib.util
import socket
import webbrowser
from pathlib import Path
from typing import Any

from lattice_genome.core.errors import InputError
from lattice_genome.core.progress import task

LOOPBACK = "127.0.0.1"


def _open(folder: str | Path) -> Any:
    """Return a function that makes a page of the result."""
    if importlib.util.find_spec("panel") is None:
        raise InputError(
            'the explorer needs Panel. In the project\'s folder, run: pip install ".[view]"'
        )
    with task("Opening the result"):
        from lattice_genome.explorer.app import Explorer
        from lattice_genome.explorer.specimen import Specimen

        specimen = Specimen(folder)
        specimen.warm_up()
    return lambda: Explorer(specimen).panel


def view(folder: str | Path) -> Any:
    """Return the explorer of a result folder, which a Jupyter notebook displays."""
    page = _open(folder)
    import panel

    panel.extension(inline=True)
    return page()


def serve(folder: str | Path, *, port: int = 0, browser: bool = True) -> None:
    """Serve the explorer until the process is interrupted. Port 0 takes any free one."""
    page = _open(folder)
    import panel
    from tornado.routing import Matcher, Rule, RuleRouter

    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = port or probe.getsockname()[1]
    hosts = [f"{name}:{port}" for name in (LOOPBACK, "localhost")]

    class OwnOrigin(Matcher):
        """Turns away other sites' pages, also those whose name has been pointed at this computer."""

        def match(self, request: Any) -> dict[str, Any] | None:
            origin = request.headers.get("Origin", f"http://{request.host}").removeprefix("http://")
            return {} if request.host in hosts and origin in hosts else None

    try:
        server = panel.io.server.get_server(
            page, port, LOOPBACK, hosts, title="Lattice Genome", start=False
        )
    except OSError:
        raise InputError(
            f"port {port} cannot be used. Give another with --port, or none."
        ) from None
    server._http.request_callback = RuleRouter([Rule(OwnOrigin(), server._http.request_callback)])
    server.start()
    print(f"The explorer is at http://{hosts[0]}/ until you press Ctrl-C.", flush=True)
    if browser:
        webbrowser.open(f"http://{hosts[0]}/")
    try:
        server.io_loop.start()
    except KeyboardInterrupt:
        server.stop()
