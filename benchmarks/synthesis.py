"""The figures of docs/synthesis.md: a pendigits classifier, placed and routed.

    python benchmarks/synthesis.py DATA OUT [ENGINE ...]

DATA is a folder with handwriting/pendigits.tra and .tes. Each engine's report is OUT/ENGINE/report.html.
"""

import sys
from pathlib import Path

import neurosil
from neurosil.report import costs, wording

ENGINES = {"serial": {"arch": "serial"}, "systolic": {"array": "4x4"}, "unrolled": {"arch": "unrolled"}}


def main(data: Path, out: Path, engines: list[str]) -> None:
    training, test = (data / f"handwriting/pendigits.{ending}" for ending in ("tra", "tes"))
    for name in engines or ENGINES:
        compared = neurosil.compare(training, out / name, test=test, hidden=16, on="digital", **ENGINES[name])
        print(f"\n{compared.digital.engine}; {compared.digital.word_lengths}")
        print(*(" | ".join(row) for row in wording.side_by_side(compared)), sep="\n", flush=True)
        result = neurosil.synth(out / name)
        print(*(" | ".join(row) for row in costs.cell_rows(result)), sep="\n")
        print(*costs.findings(result), *result.problems, sep="\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
