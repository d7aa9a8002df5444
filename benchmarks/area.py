"""A sweep's estimate of logic beside Yosys's count, on networks that its formula was not fitted to.

python benchmarks/area.py
"""

from sklearn.datasets import load_breast_cancer, load_wine

from neurosil.files.source import as_source
from neurosil.flows.options import DataOptions, DigitalOptions
from neurosil.flows.sweeps.measures import Subject, count_logic, estimate_digital

CASES = [
    (load_breast_cancer, {"hidden": 3}, [{"arch": "serial"}, {"array": "3x2"}, {"arch": "unrolled"}], 5),
    (load_wine, {"hidden": 5}, [{"arch": "serial"}, {"neurons": 3}, {"arch": "unrolled"}], 7),
    (load_wine, {"network": "rbf", "hidden": 4}, [{"arch": "serial"}, {"array": "2x2"}, {"arch": "unrolled"}], 4),
]

if __name__ == "__main__":
    for load, network, engines, bits in CASES:
        subject = Subject.prepare(as_source(load(return_X_y=True)), None, network, DataOptions())
        for engine in engines:
            options = DigitalOptions(**engine, bits=bits)
            estimated, counted = estimate_digital(subject, options).luts, count_logic(subject, options).luts
            print(load.__name__, network, engine, f"{estimated} for {counted}: {estimated / counted:.2f}", flush=True)
