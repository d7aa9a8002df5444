"""How long work tells its caller where it is. Library code never prints."""


class Progress:
    """Ignores everything. Subclass it to show notes and progress bars."""

    def note(self, message: str) -> None:
        """Something that was inferred or done on the user's behalf."""

    def step(self, task: str, done: int = 0, total: int | None = None) -> None:
        """`done` of `total` parts of `task` are finished; `total` is None where it is not known."""


SILENT = Progress()
