"""The ``lattice-genome`` command: it parses arguments and shows progress, and holds no science."""

import atexit
import gc
import logging
import sys
import warnings

from lattice_genome.core.errors import InputError
from lattice_genome.core.progress import log


class _ToStderr(logging.StreamHandler):
    """Looks stderr up for each line, since a progress bar takes it over while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def main() -> None:
    from lattice_genome.cli.commands import app

    log.handlers, log.propagate = [_ToStderr()], False
    log.setLevel(logging.INFO)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # a Windows code page lacks some letters
    atexit.register(gc.freeze)  # else collecting the libraries' objects delays the exit by a second
    warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)
    try:
        app(prog_name="lattice-genome")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"Error: {where}{error.strerror or error}. Check the path, its permissions and the "
            "free space, then run the command again."
        )
    except MemoryError:
        sys.exit(
            "Error: there is not enough memory. Close other programs, or use a smaller part of "
            "the map."
        )
