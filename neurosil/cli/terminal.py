"""Notes, progress bars and errors, all on standard error."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich import progress as bars
from rich.console import Console

from neurosil.core.errors import InputError, NeurosilError
from neurosil.core.progress import Progress


def printable(text: str) -> str:
    """Users' names and labels must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


class _Terminal(Progress):
    """Shows one bar at a time. Without a terminal it names each task once."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = (
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
        )
        self.bars = bars.Progress(*columns, console=self.console, transient=True, disable=not self.console.is_terminal)
        self.task = ""

    def note(self, message: str) -> None:
        self.console.print(printable(message))

    def step(self, task: str, done: int = 0, total: int | None = None) -> None:
        if task != self.task:
            self.task = task
            for old in self.bars.task_ids:
                self.bars.remove_task(old)
            self.bars.add_task(task, total=None)
            if not self.console.is_terminal:
                self.note(f"{task}...")
        self.bars.update(self.bars.task_ids[0], completed=done, total=total)


@contextmanager
def working(as_json: bool) -> Iterator[Progress]:
    """Show progress, and turn a failure into one message and its exit status."""
    # As an exception, a termination unwinds through the code that stops simulators and removes scratch folders.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    terminal = _Terminal()
    try:
        with terminal.bars:
            yield terminal
    except (NeurosilError, MemoryError) as raised:
        error = raised if isinstance(raised, NeurosilError) else InputError("There is not enough memory for this job.")
        terminal.note(f"Error: {error}")
        if as_json:
            print(json.dumps({"error": str(error), "exit_status": error.exit_status}))
        raise typer.Exit(error.exit_status) from None
