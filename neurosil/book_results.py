"""What `book --all` returns. It is also book.json."""

from neurosil.core.records import Record
from neurosil.results import Reproduction, Shown


class Failure(Record):
    """An experiment that did not run to its end."""

    id: str
    title: str
    error: str
    exit_status: int


class WholeBook(Shown):
    experiments: list[Reproduction]
    failures: list[Failure]
    page: str | None = None

    @property
    def exit_status(self) -> int:
        """A claim that does not reproduce is a finding, and leaves this 0."""
        return max((failure.exit_status for failure in self.failures), default=0)
