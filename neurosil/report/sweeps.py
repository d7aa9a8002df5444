"""A sweep in words and tables, the same on the terminal and on its page; and its CSV."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from neurosil.report import wording
from neurosil.report.spreadsheet import write_csv

if TYPE_CHECKING:
    from neurosil.sweep_results import Point, Swept

_FIRST_COLUMNS = ("number", "on_front", "group", "design")


def _marked(simulated: float | None, estimated: float | None, show: Callable[[float], str] = "{:,}".format) -> str:
    return show(simulated) if simulated is not None else "-" if estimated is None else f"~{show(estimated)}"


def _cells(point: Point, result: Swept, *, brief: bool) -> dict[str, str]:
    def score(value: float) -> str:
        return wording.score(result.metric, value)

    cells = {"point": str(point.number), "network": point.network, "design": point.design}
    cells[result.chosen_on.removesuffix(" rows")] = _marked(None, point.estimated_score, score)
    cells["test"] = _marked(point.simulated_score, None, score)
    if not brief:
        cells["float, test"] = _marked(point.test_float_score, None, score)
    if not brief or point.backend == "analog":
        cells["rows"] = _marked(point.simulated_rows, None)
    if point.backend == "digital":
        cells["LUTs"] = _marked(point.synthesised_luts, point.estimated_luts)
        if not brief:
            cells["memory bits"] = _marked(None, point.estimated_memory_bits)
        cells["latency"] = _marked(point.simulated_latency_cycles, point.estimated_latency_cycles)
        cells["interval"] = _marked(point.simulated_interval_cycles, point.estimated_interval_cycles)
        return cells
    cells["latency"] = _marked(None, point.estimated_latency_s, lambda value: wording.quantity(value, "s"))
    cells["power"] = _marked(point.simulated_power_w, None, lambda value: wording.quantity(value, "W"))
    cells["yield"] = _marked(None, point.estimated_yield, "{:.1%}".format)
    cells["yield, test"] = _marked(None, point.estimated_test_yield, "{:.1%}".format)
    return cells


def table(points: Sequence[Point], result: Swept, *, brief: bool = False) -> tuple[list[str], list[list[str]]]:
    """The header and the rows, for points of one group."""
    rows = [_cells(point, result, brief=brief) for point in points]
    return list(rows[0]), [list(row.values()) for row in rows]


def by_group(points: Sequence[Point], metric: str) -> dict[str, list[Point]]:
    """Those that did not fail, the best score first."""
    groups, sign = defaultdict(list), 1 if metric in wording.ERRORS else -1
    for point in points:
        if not (point.failure or point.problems):
            groups[point.group].append(point)
    return {name: sorted(group, key=lambda p: sign * (p.estimated_score or 0)) for name, group in groups.items()}


def failures(result: Swept) -> dict[str, list[Point]]:
    """By cause."""
    causes = defaultdict(list)
    for point in result.points:
        if point.problems:
            causes[f"The design DISAGREES with its reference: {point.problems[0]}."].append(point)
        elif point.failure:
            causes[point.failure].append(point)
    return dict(causes)


def verdict(result: Swept) -> str:
    failed = sum(map(len, failures(result).values()))
    if not result.front:
        return f"None of the {len(result.points)} point(s) works."
    return (
        f"{len(result.front)} of {len(result.points)} point(s) are on the front. They were chosen on "
        f"{result.chosen_rows:,} {result.chosen_on}, and match their references in simulation on "
        f"{'other probes' if result.chosen_on == 'probes' else 'test rows'}." + f" {failed} failed." * bool(failed)
    )


def legend(result: Swept) -> list[str]:
    lines = [f"Scores are {result.metric}. ~ marks an estimate; the other hardware figures are simulated."]
    digital = [point for point in result.points if point.backend == "digital"]
    if digital:
        how = "counted by Yosys" if any(point.synthesised_luts for point in digital) else "by a formula (see --yosys)"
        lines.append(f"LUTs are iCE40's, {how}. Digital latency and interval are in clocks.")
    if any(point.estimated_yield is not None for point in result.points):
        lines.append(
            f"Yield is the share of {result.trials:,} chips that lose at most {result.chip_loss:g}. "
            "Power leaves out the amplifiers' bias, except at the transistor level."
        )
    return lines


def spreadsheet(result: Swept, options: Sequence[str]) -> str:
    """A line for each point. The columns are the same whatever was swept."""
    records: list[dict[str, Any]] = [dict(point) | {"problems": ". ".join(point.problems)} for point in result.points]
    rest = [name for name in records[0] if name not in (*_FIRST_COLUMNS, "options", "network")]
    rows: list[list[Any]] = [[*_FIRST_COLUMNS, *options, *rest]]
    for record in records:
        own = {"network": record["network"].split()[0], **record["options"]}
        rows.append([*map(record.get, _FIRST_COLUMNS), *map(own.get, options), *map(record.get, rest)])
    write_csv(text := io.StringIO(), rows)
    return text.getvalue()


def page_and_plot(result: Swept, data_name: str) -> tuple[str, bytes]:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from neurosil.report.pareto import pareto_plot

    groups = by_group(result.points, result.metric)
    plot = pareto_plot(groups, result)
    environment = Environment(loader=PackageLoader("neurosil.report", "."), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("sweep.html").render(
        result=result,
        data_name=data_name,
        groups=groups,
        plot=base64.b64encode(plot).decode(),
        table=table,
        verdict=verdict(result),
        legend=legend(result),
        failures=failures(result),
    )
    return page, plot
