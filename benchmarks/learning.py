"""Learning on chip against the same rule in float, from what Icarus sends: python benchmarks/learning.py [BLOCK ...]

Each block runs its built-in example with its default settings. The status is 1 if the Verilog parts from its
reference, an accuracy is more than 2 points from the float run's, or another measure more than 5%.
"""

import sys
import tempfile

import neurosil

MEASURES = {
    "backprop": "accuracy",
    "kohonen": "distortion",
    "rbf": "accuracy",
    "delta": "accuracy",
    "oja": "power kept",
    "hebb": "power kept",
}


def report(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        result = neurosil.block(name, folder)
    if not result.passed:
        print(f"| {name} | {result.digital.problems[0]} |")
        return False
    for measure, figure in result.figures.items():
        values = (figure.start, figure.chip, figure.same_rule, figure.trained)
        cells = " | ".join("" if value is None else f"{value:.4f}" for value in values)
        print(f"| {name} | {measure} | {cells} | {result.updates} | {result.clocks_per_sample} |", flush=True)
    figure = result.figures[MEASURES[name]]
    return abs(figure.chip - figure.same_rule) <= (0.02 if MEASURES[name] == "accuracy" else 0.05 * figure.same_rule)


if __name__ == "__main__":
    print("| block | measure | at the start | on chip | same rule in float | by train | updates | clocks |")
    print("| --- " * 8 + "|")
    met = [report(name) for name in sys.argv[1:] or MEASURES]
    sys.exit(0 if all(met) else 1)
