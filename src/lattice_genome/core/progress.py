"""Progress: a bar in a terminal, and otherwise a line every few seconds."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger("lattice_genome")
_showing = ContextVar("showing", default=False)

#: Seconds that may pass without a word.
PATIENCE = 1.5


def say(text: str) -> None:
    """Log the text; where the caller has set up no logging, at the level that Python still shows."""
    log.log(logging.INFO if log.hasHandlers() else logging.WARNING, "%s", text)


@dataclass
class _State:
    total: int | None
    unit: str
    done: int = 0
    start: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.start

    def advance(self, amount: int) -> None:
        self.done += amount

    def __str__(self) -> str:
        if not (self.total and self.done):
            return f"{self.seconds:,.0f} s so far"
        rate = self.done / max(self.seconds, 1e-6)
        text = f"{self.done / self.total:.0%}, {max(self.total - self.done, 0) / rate:,.0f} s left"
        return text + (f", {rate:,.0f} {self.unit}/s" if self.unit else "")


@contextmanager
def _lines(label: str, state: _State) -> Iterator[Callable[[int], None]]:
    """The longer a task has run, the rarer its lines."""
    finished = threading.Event()

    def report() -> None:
        while not finished.wait(PATIENCE + state.seconds / 20):
            say(f"{label}: {state}")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield state.advance
    finally:
        finished.set()


@contextmanager
def _bar(label: str, state: _State, console: "Console") -> Iterator[Callable[[int], None]]:
    from rich import progress

    def advance(amount: int) -> None:
        state.advance(amount)
        bar.update(row, completed=state.done, state=str(state))

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[state]}"),
        progress.TimeElapsedColumn(),
        console=console,
    ) as bar:
        row = bar.add_task(label, total=state.total, state="")
        yield advance
        bar.update(row, total=1, completed=1, state="")


def _announced(label: str, state: _State) -> AbstractContextManager[Callable[[int], None]]:
    from rich.console import Console

    if (console := Console(stderr=True)).is_terminal:
        return _bar(label, state, console)
    log.info("%s", label)
    return _lines(label, state)


@contextmanager
def task(
    label: str, total: int | None = None, unit: str = "", *, announced: bool = True
) -> Iterator[Callable[[int], None]]:
    """Show `label` while the block runs. Call the yielded function with each amount done.

    A task inside another is not shown.
    """
    if _showing.get():
        yield lambda amount: None
        return
    state, token = _State(total, unit), _showing.set(True)
    try:
        with (_announced if announced else _lines)(label, state) as advance:
            yield advance
    finally:
        _showing.reset(token)


def if_slow(label: str) -> AbstractContextManager[object]:
    """A task that is mostly too quick to mention."""
    return task(label, announced=False)


def loading() -> AbstractContextManager[object]:
    """For a block of imports, which can take many seconds the first time."""
    return if_slow("Loading libraries")
