"""Crossbar currents for 1,000 input vectors beside badcrossbar, which is no dependency and must be installed.

    OPENBLAS_NUM_THREADS=1 python benchmarks/crossbar.py

badcrossbar is used at its best: asked for output currents only, and for the identity matrix, whose result is then
multiplied by the vectors. Times are of the processor, interleaved, the best of five.
"""

import logging
import time

import badcrossbar
import numpy as np
from threadpoolctl import threadpool_limits

from neurosil.analog.circuits.crossbar import column_currents

WIRE_OHM = 2.0


def ours(ohm, volts):
    return column_currents(1 / ohm, volts, WIRE_OHM, WIRE_OHM)


def theirs(ohm, volts):
    solution = badcrossbar.compute(np.eye(len(ohm)), ohm, WIRE_OHM, node_voltages=False, all_currents=False)
    return volts @ solution.currents.output


def timed(solver, *given):
    start = time.process_time()
    solver(*given)
    return time.process_time() - start


def main():
    rng = np.random.default_rng(0)
    print("array: our ms; badcrossbar's time over ours; largest difference over the largest current")
    for shape in ((32, 32), (64, 64), (128, 128), (200, 40), (40, 200)):
        given = rng.uniform(1e4, 1e5, shape), rng.uniform(-1, 1, (1000, shape[0]))
        exact = theirs(*given)
        times = np.min([[timed(solver, *given) for solver in (ours, theirs)] for _ in range(5)], axis=0)
        difference = np.abs(ours(*given) - exact).max() / np.abs(exact).max()
        print(f"{shape[0]}x{shape[1]}: {1000 * times[0]:.1f}; {times[1] / times[0]:.1f}; {difference:.1e}")


if __name__ == "__main__":
    logging.disable(logging.INFO)
    with threadpool_limits(1):
        main()
