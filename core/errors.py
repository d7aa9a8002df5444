"""The errors that users meet. Each carries the exit status that the command line gives it."""


class NeurosilError(Exception):
    """A failure whose message is written for the user."""

    exit_status = 1


class BudgetError(NeurosilError):
    """No design meets the accuracy budget."""


class HardwareError(NeurosilError):
    """A simulated design stalled, gave unknown bits or broke its protocol, so it has no answer to give."""


class InputError(NeurosilError, ValueError):
    """A file, an option or a model cannot be used."""

    exit_status = 2


class UnsupportedError(InputError):
    """A back end has no circuit for this network."""


class ToolError(NeurosilError):
    """An outside program is missing or failed."""

    exit_status = 3
