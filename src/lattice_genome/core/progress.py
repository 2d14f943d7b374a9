"""Progress: a bar in a terminal or notebook, and otherwise lines in the log."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

log = logging.getLogger("lattice_genome")
_showing = ContextVar("showing", default=False)
_begun = threading.Event()


@contextmanager
def starting() -> Iterator[None]:
    """Say that libraries are loading, if a second and a half passes before the first task."""
    _begun.clear()
    timer = threading.Timer(1.5, lambda: None if _begun.is_set() else log.info("Loading libraries"))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def task(label: str, total: int | None = None, unit: str = "") -> Iterator[Callable[[int], None]]:
    """Show `label` while the block runs. Call the yielded function with each amount done.

    A task inside another is not shown.
    """
    if _showing.get():
        yield lambda amount: None
        return

    _begun.set()
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[state]}"),
        progress.TimeElapsedColumn(),
        console=console,
        disable=not live,
    )
    row = bar.add_task(label, total=total, state="")
    start = logged = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, logged
        done += amount
        now = time.monotonic()
        rate = max(done, 1) / max(now - start, 1e-6)
        state = f"{done / max(total or 1, 1):.0%}, {max((total or 0) - done, 0) / rate:,.0f} s left"
        state += f", {rate:,.0f} {unit}/s" if unit else ""
        bar.update(row, completed=done, state=state)
        if not live and now - logged > 2 + (now - start) / 20:
            log.info("%s: %s", label, state)
            logged = now

    if not live:
        log.info("%s", label)
    token = _showing.set(True)
    try:
        with bar if live else nullcontext():
            yield advance
            bar.update(row, total=1, completed=1, state="")
    finally:
        _showing.reset(token)
