"""A cocotb bench for a design with AXI-Stream ports: a whole network, the neuron or the array.

It needs only cocotb and the files beside it. To run it on Icarus:  python bench.py

vectors.json holds input packets and the bit-true reference's answers. The first `rows` are real data; the others are
extreme and random codes. Every output word is compared exactly.
"""

import gc
import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import RisingEdge, Timer

HERE = Path(__file__).resolve().parent
VECTORS = json.loads((HERE / "vectors.json").read_text("utf-8"))
PERIOD_NS = 10
gc.freeze()  # or the collector walks all of cocotb again and again


class Disagreement(AssertionError):
    """The design broke the protocol, stalled, or gave a word that the reference does not."""


def record(**facts: object) -> None:
    """Leave a line for whoever started the simulator."""
    if path := os.environ.get("NEUROSIL_FINDINGS"):
        with Path(path).open("a", encoding="utf-8") as findings:
            findings.write(json.dumps(facts) + "\n")


def fail(message: str) -> None:
    record(problem=message)
    raise Disagreement(message)


def now() -> int:
    return int(get_sim_time("ns")) // PERIOD_NS


def known(signal: Any, name: str) -> int:
    bits = str(signal.value)
    if bits.strip("01"):
        fail(f"{name} is unknown ({bits}) at clock {now()}")
    return int(bits, 2)


def as_signed(word: int, bits: int) -> int:
    word &= (1 << bits) - 1
    return word - (word >> bits - 1 << bits)


class Bench:
    """Drives and watches the ports. While a port is idle it sleeps, so that long computations run at full speed."""

    def __init__(self, dut: Any, gaps: bool = False, stalls: bool = False) -> None:
        self.dut, self.edge, self.random = dut, RisingEdge(dut.clk), random.Random(1)
        self.gap_chance, self.stall_chance = 0.3 * gaps, 0.5 * stalls
        #: The clock of every beat so far.
        self.sent: list[int] = []
        self.received: list[int] = []
        Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)

    async def reset(self) -> None:
        await Timer(1, "ns")
        self.dut.rst.value = 1
        self.dut.s_axis_tvalid.value = self.dut.m_axis_tready.value = 0
        await self.edge
        self.dut.rst.value = 0

    async def send(self, packets: Sequence[Sequence[int]]) -> None:
        dut, lanes = self.dut, VECTORS["input_lanes"]
        data, valid, ready, last = dut.s_axis_tdata, dut.s_axis_tvalid, dut.s_axis_tready, dut.s_axis_tlast
        lane_bits = len(data) // lanes
        beats = [
            (packet[k : k + lanes], k + lanes == len(packet))
            for packet in packets
            for k in range(0, len(packet), lanes)
        ]
        for values, is_last in beats:
            while self.gap_chance and self.random.random() < self.gap_chance:
                valid.value = 0
                data.value = self.random.getrandbits(len(data))  # must be ignored
                await self.edge
            data.value = sum((value & (1 << lane_bits) - 1) << lane * lane_bits for lane, value in enumerate(values))
            valid.value, last.value = 1, is_last
            await self.edge
            while not known(ready, "s_axis_tready"):
                await ready.value_change
                await self.edge
            self.sent.append(now())
        valid.value = 0

    async def receive(self, vector: int) -> list[int]:
        dut, lanes, length = self.dut, VECTORS["output_lanes"], VECTORS["output_lengths"][vector]
        data, valid, ready, last = dut.m_axis_tdata, dut.m_axis_tvalid, dut.m_axis_tready, dut.m_axis_tlast
        lane_bits, values, waiting = len(data) // lanes, list[int](), None
        while len(values) < length:
            ready.value = takes = not self.stall_chance or self.random.random() >= self.stall_chance
            await self.edge
            if not known(valid, "m_axis_tvalid"):
                if waiting is not None:
                    fail(f"{place(vector, len(values))}: m_axis_tvalid fell before the word was taken")
                await valid.value_change
                continue
            word = known(data, f"{place(vector, len(values))}: m_axis_tdata")
            if waiting not in (None, word):
                fail(f"{place(vector, len(values))}: m_axis_tdata changed while it was stalled")
            waiting = None if takes else word
            if takes:
                self.received.append(now())
                values += [as_signed(word >> lane * lane_bits, lane_bits) for lane in range(lanes)]
                if known(last, "m_axis_tlast") != (len(values) == length):
                    fail(f"{place(vector, len(values) - 1)}: m_axis_tlast is {last.value}")
        return values

    @contextmanager
    def watchdog(self) -> Iterator[None]:
        async def watch() -> None:
            while True:
                beats = len(self.sent) + len(self.received)
                await Timer(VECTORS["stall_cycles"] * PERIOD_NS, "ns")
                if beats == len(self.sent) + len(self.received):
                    fail(
                        f"the design stalled: no word moved for {VECTORS['stall_cycles']} clocks, "
                        f"after {len(self.sent)} beats in and {len(self.received)} out"
                    )

        task = cocotb.start_soon(watch())
        yield
        task.cancel()

    async def exchange(self, vectors: Sequence[int], packets: Sequence[Sequence[int]] = ()) -> list[list[int]]:
        """Send the vectors, or `packets` that hold them among other beats, and collect their answers."""
        with self.watchdog():
            sender = cocotb.start_soon(self.send(packets or [VECTORS["inputs"][v] for v in vectors]))
            outputs = [await self.receive(v) for v in vectors]
            await sender
        self.dut.m_axis_tready.value = 0
        return outputs

    def record_alone(self, vector: int) -> None:
        """The beats so far are those of one vector."""
        start = self.sent[0]
        record(single=vector, sent=[t - start for t in self.sent], received=[t - start for t in self.received])

    async def expect_silence(self) -> None:
        """Nothing more may come, for as long as an answer took."""
        await Timer((self.received[0] - self.sent[0] + 16) * PERIOD_NS, "ns")
        if known(self.dut.m_axis_tvalid, "m_axis_tvalid"):
            fail("the design offers more words than it was asked for")


def place(vector: int, index: int | None = None) -> str:
    rows, names = VECTORS["rows"], VECTORS["output_names"]
    which = f"row {VECTORS['skipped_rows'] + vector + 1}" if vector < rows else f"stress vector {vector - rows + 1}"
    return which if index is None else f"{which}, {names[index] if names else f'output {index}'}"


def compare(
    vectors: Sequence[int], outputs: Sequence[Sequence[int]], circumstances: str, answers: Any = VECTORS["expected"]
) -> None:
    wrong = [(v, got) for v, got in zip(vectors, outputs, strict=True) if answers and got != answers[v]]
    if wrong:
        record(wrong=[v for v, _ in wrong])
        vector, got = wrong[0]
        expected = answers[vector]
        k = next(k for k in range(len(got)) if got[k] != expected[k])
        fail(f"{place(vector, k)}: the Verilog gives {got[k]} where the reference has {expected[k]} ({circumstances})")


def stress_vectors() -> range:
    return range(VECTORS["rows"], len(VECTORS["inputs"]))


@cocotb.test(skip=not VECTORS["rows"])
async def rows_back_to_back(dut: Any) -> None:
    """The interval is the time from one group's last word to the next's. Too few rows are sent again."""
    bench, count, group = Bench(dut), VECTORS["rows"], VECTORS["group"] or VECTORS["batch"]
    repeats = (VECTORS["group"] or 1) > 1 and VECTORS["expected"] and not VECTORS["skipped_rows"]
    rows = [k % count for k in range(max(count, 2 * group) if repeats else count)]
    await bench.reset()
    outputs = await bench.exchange(rows)
    beats = accumulate(VECTORS["output_lengths"][row] // VECTORS["output_lanes"] for row in rows)
    ends = [bench.received[beat - 1] for beat in beats]
    paced = ends[group - 1 :: group] or [0]
    record(outputs=outputs[:count], cycles=ends[count - 1] - bench.sent[0] + 1)
    record(paced_cycles=paced[-1] - paced[0], paced_rows=group * (len(paced) - 1))
    if len(rows) == 1 and not VECTORS["skipped_rows"]:
        bench.record_alone(0)
    compare(rows, outputs, "back to back")
    await bench.expect_silence()


@cocotb.test()
async def vectors_one_at_a_time(dut: Any) -> None:
    """Times single samples and, in an engine, checks every exact sum on the way: rounding can hide a wrong weight."""
    bench, sums = Bench(dut), dict[int, int]()
    await bench.reset()

    async def probe() -> None:
        while True:
            await bench.edge
            if known(dut.probe_valid, "probe_valid"):
                total = as_signed(known(dut.probe_sum, "an internal sum"), len(dut.probe_sum))
                sums.setdefault(known(dut.probe_tag, "probe_tag") >> VECTORS["probe_sample_bits"], total)
            else:
                await dut.probe_valid.value_change

    probed = bool(VECTORS["probe_names"]) and hasattr(dut, "probe_sum")  # synthesis renames it
    if probed:
        cocotb.start_soon(probe())
    for k, vector in enumerate(VECTORS["singles"]):
        if vector == VECTORS["rows"] and VECTORS["sequence"]:
            await bench.reset()
        sums.clear()
        bench.sent, bench.received = [], []
        outputs = await bench.exchange([vector])
        bench.record_alone(vector)
        if probed:
            for address, name, expected in zip(
                VECTORS["probe_addresses"], VECTORS["probe_names"], VECTORS["probe_sums"][k], strict=True
            ):
                if sums.get(address) != expected:
                    record(wrong=[vector])
                    fail(
                        f"{place(vector)}: the first sum to differ is {name}, "
                        f"{sums.get(address)} in the Verilog and {expected} in the reference"
                    )
        compare([vector], outputs, "alone")


@cocotb.test()
@cocotb.parametrize((("gaps", "stalls"), [(False, False), (True, False), (False, True), (True, True)]))
async def extreme_codes(dut: Any, gaps: bool, stalls: bool) -> None:
    bench, vectors = Bench(dut, gaps, stalls), stress_vectors()
    await bench.reset()
    compare(
        vectors,
        await bench.exchange(vectors),
        f"input gaps {'on' if gaps else 'off'}, output stalls {'on' if stalls else 'off'}",
    )
    await bench.expect_silence()
    if gaps == stalls:
        await reload_weights(bench)


async def reload_weights(bench: Bench) -> None:
    """New weights come right between vectors. Those before must not see them, and a reset must not undo them."""
    answers = VECTORS["expected"]
    for reload in VECTORS["reloads"]:
        vectors = stress_vectors()[: len(reload["expected"])]
        inputs = [VECTORS["inputs"][v] for v in vectors]
        await bench.reset()
        outputs = await bench.exchange([*vectors, *vectors], [*inputs, reload["beats"], *inputs])
        compare(vectors, outputs[: len(vectors)], "just before new weights", answers)
        answers = dict(zip(vectors, reload["expected"], strict=True))
        if not VECTORS["sequence"]:
            compare(vectors, outputs[len(vectors) :], "just after new weights", answers)
        await bench.reset()
        compare(vectors, await bench.exchange(vectors), "with new weights, after a reset", answers)


@cocotb.test()
@cocotb.parametrize(moment=["receiving", "computing", "sending"])
async def reset_in_mid_stream(dut: Any, moment: str) -> None:
    bench, (*_, victim, first, second) = Bench(dut), stress_vectors()
    if VECTORS["sequence"]:
        first, second = stress_vectors()[:2]
    await bench.reset()
    await bench.exchange([victim])
    beats, latency = len(bench.sent), bench.received[0] - bench.sent[0]
    clocks = {"receiving": beats // 2, "computing": (beats + latency) // 2, "sending": latency + 1}[moment]
    sender = cocotb.start_soon(bench.send([VECTORS["inputs"][victim]]))
    await Timer(clocks * PERIOD_NS + 1, "ns")
    sender.cancel()
    await bench.reset()
    compare([first, second], await bench.exchange([first, second]), f"after a reset while {moment}")
    await bench.expect_silence()


if __name__ == "__main__":
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner

    design = json.loads((HERE / "design.json").read_text("utf-8"))
    runner = get_runner("icarus")
    with tempfile.TemporaryDirectory() as build:
        runner.build(sources=[HERE / name for name in design["sources"]], hdl_toplevel=design["top"], build_dir=build)
        # The runner returns normally after a failed test.
        tests, failures = get_results(runner.test(test_module="bench", hdl_toplevel=design["top"]))
    sys.exit(1 if failures or not tests else 0)
