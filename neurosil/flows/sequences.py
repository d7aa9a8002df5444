"""Tables whose rows are steps in time."""

from dataclasses import replace

from neurosil.core.progress import Progress
from neurosil.files.series import in_time_order
from neurosil.files.table import Table


def later_name(name: str, ahead: int) -> str:
    return f"{name} +{ahead}"


def with_later_values(table: Table, names: list[str], ahead: int, progress: Progress) -> Table:
    """The table in time order, with a column for each of `names` that holds its value `ahead` rows later."""
    table = in_time_order(table, progress)[0]
    if not ahead:
        return table
    later = [[*table.columns[table.find(name)][ahead:], *[""] * min(ahead, len(table.lines))] for name in names]
    added = [later_name(name, ahead) for name in names]
    return replace(table, names=[*table.names, *added], columns=[*table.columns, *later], targets=(), places=())
