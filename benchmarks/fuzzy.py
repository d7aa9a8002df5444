"""Fuzzy inference beside pyfuzzylite: the same systems and inputs, one thread, and a check that the outputs agree.

pyfuzzylite needs NumPy below 2, so it has an environment of its own:

    python -m venv PEER && PEER/bin/pip install pyfuzzylite==8.0.6
    OPENBLAS_NUM_THREADS=1 python benchmarks/fuzzy.py PEER/bin/python

The two sides take turns, and each keeps its least processor time. The peer is timed on the whole array and on pieces
of it, and the faster counts. Building a system is not timed.
"""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np

ROUNDS, SINGLES, RESOLUTION = 3, 30, 1000


@dataclass
class Case:
    """A full table of rules over [-1, 1], with a random conclusion in each cell."""

    inputs: int
    sets: int
    shape: str
    conjunction: str
    defuzzifier: str
    rows: int
    #: Its premises have hedges and "or".
    hedged: bool = False

    def centres(self) -> list[float]:
        return np.linspace(-1, 1, self.sets).tolist()

    def rules(self) -> list[str]:
        lines = []
        for k, cell in enumerate(itertools.product(range(self.sets), repeat=self.inputs)):
            hedges = ("very ", "", "somewhat ", "not ") if self.hedged else ("",)
            parts = [f"x{i} is {hedges[(k + i) % len(hedges)]}s{j}" for i, j in enumerate(cell)]
            joined = (" or " if self.hedged and k % 5 == 0 else " and ").join(parts)
            lines.append(f"if {joined} then y is s{np.random.RandomState(k).randint(self.sets)}")
        return lines

    def x(self) -> np.ndarray:
        return np.random.RandomState(0).uniform(-1, 1, (self.rows, self.inputs))


CASES = [
    Case(2, 3, "triangle", "product", "centre-average", 100_000),
    Case(2, 7, "triangle", "product", "centre-average", 100),
    Case(2, 7, "triangle", "product", "centre-average", 100_000),
    Case(4, 4, "triangle", "minimum", "centre-average", 20_000),
    Case(3, 4, "gaussian", "product", "centre-average", 50_000),
    Case(3, 3, "gaussian", "minimum", "centre-average", 50_000, hedged=True),
    Case(2, 3, "triangle", "minimum", "centroid", 2_000),
    Case(2, 5, "gaussian", "minimum", "centroid", 2_000, hedged=True),
]


def ours(case: Case) -> tuple[Callable, Callable]:
    from neurosil.algorithms import FuzzySystem

    step = 2 / (case.sets - 1)
    numbers = {"triangle": lambda c: (c - step, c, c + step), "gaussian": lambda c: (c, step / 2)}[case.shape]
    sets = [f"s{j} = {case.shape}{numbers(c)}" for j, c in enumerate(case.centres())]
    heads = [*(f"input x{i} from -1 to 1" for i in range(case.inputs)), "output y from -2 to 2"]
    settings = [f"conjunction = {case.conjunction}", f"defuzzifier = {case.defuzzifier}", f"resolution = {RESOLUTION}"]
    system = FuzzySystem("\n".join([*(line for head in heads for line in (head, *sets)), *settings, *case.rules()]))
    return system.predict, lambda row: system(*row)


def peer(case: Case) -> tuple[Callable, Callable]:
    import fuzzylite as fl

    step, centroid = 2 / (case.sets - 1), case.defuzzifier == "centroid"

    def terms() -> list:
        if case.shape == "triangle":
            return [fl.Triangle(f"s{j}", c - step, c, c + step) for j, c in enumerate(case.centres())]
        # Its Gaussian has the factor 1/2 that the book's lacks.
        return [fl.Gaussian(f"s{j}", c, step / 2 / 2**0.5) for j, c in enumerate(case.centres())]

    output = fl.OutputVariable(
        "y",
        minimum=-2,
        maximum=2,
        aggregation=fl.Maximum() if centroid else None,
        defuzzifier=fl.Centroid(RESOLUTION) if centroid else fl.WeightedAverage(),
        terms=terms() if centroid else [fl.Constant(f"s{j}", c) for j, c in enumerate(case.centres())],
    )
    block = fl.RuleBlock(
        conjunction=fl.Minimum() if case.conjunction == "minimum" else fl.AlgebraicProduct(),
        disjunction=fl.Maximum(),
        implication=fl.Minimum(),
        activation=fl.General(),
        rules=[fl.Rule.create(line) for line in case.rules()],
    )
    inputs = [fl.InputVariable(f"x{i}", minimum=-1, maximum=1, terms=terms()) for i in range(case.inputs)]
    engine = fl.Engine(input_variables=inputs, output_variables=[output], rule_blocks=[block])

    def infer(values: object) -> np.ndarray:
        for variable, value in zip(inputs, values, strict=True):
            variable.value = value
        engine.process()
        return output.value

    return lambda x: infer(np.ascontiguousarray(x.T)), infer


def seconds(work: Callable[[], object]) -> float:
    """The mean of as many runs as fill 50 ms."""
    start = time.process_time()
    for runs in itertools.count(1):
        work()
        if (spent := time.process_time() - start) > 0.05:
            return spent / runs
    raise AssertionError


def measure(case: Case, build: Callable[[Case], tuple[Callable, Callable]], piece: int | None = None) -> dict:
    (many, one), x = build(case), case.x()
    y, singles = many(x), x[:SINGLES].tolist()
    times = [seconds(lambda: many(x))]
    if piece:
        times.append(seconds(lambda: [many(x[k : k + piece]) for k in range(0, len(x), piece)]))
    single = seconds(lambda: [one(row) for row in singles]) / SINGLES
    return {
        "array": min(times),
        "single": single,
        "y": [*y.tolist(), *(np.asarray(one(row)).item() for row in singles)],
    }


def main(python: str) -> None:
    print("| system | rules | rows | ours, ms | ratio | one sample, us | ratio | largest difference |")
    print("| --- " * 8 + "|")
    for case in CASES:
        command = [python, __file__, "--peer", json.dumps(asdict(case))]
        turns = [(measure(case, ours), json.loads(subprocess.check_output(command))) for _ in range(ROUNDS)]
        (array, single), (their_array, their_single) = (
            [min(turn[key] for turn in side) for key in ("array", "single")] for side in zip(*turns, strict=True)
        )
        difference = np.abs(np.subtract(turns[0][0]["y"], turns[0][1]["y"])).max()
        name = f"{case.inputs} inputs, {case.shape}, {case.conjunction}, {'hedges, ' * case.hedged}{case.defuzzifier}"
        print(
            f"| {name} | {len(case.rules())} | {case.rows:,} | {1e3 * array:.3g} | {their_array / array:.1f} "
            f"| {1e6 * single:.0f} | {their_single / single:.0f} | {difference:.0e} |",
            flush=True,
        )
        if not difference < 1e-7:
            sys.exit("The outputs differ.")


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "--peer":
        chosen = Case(**json.loads(sys.argv[2]))
        print(json.dumps(measure(chosen, peer, piece=100 if chosen.defuzzifier == "centroid" else 10_000)))
    elif len(sys.argv) == 2:
        main(sys.argv[1])
    else:
        sys.exit(__doc__)
