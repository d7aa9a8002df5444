"""A cocotb bench that talks to a design through its UART wrapper, as a host would.

Bits are timed from the baud rate and not from the wrapper's clock. Each test needs a simulation of its own, from
power-up.
"""

import json
import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, First, Timer

HERE = Path(__file__).resolve().parent
VECTORS = json.loads((HERE / "vectors.json").read_text("utf-8"))
LINK = json.loads((HERE / "link.json").read_text("utf-8"))
CLOCK_PS, BIT_PS = 2 * round(5e5 / LINK["clock_mhz"]), round(1e12 / LINK["baud"])


def fail(message: str) -> None:
    with Path(os.environ["NEUROSIL_FINDINGS"]).open("a", encoding="utf-8") as findings:
        findings.write(json.dumps({"problem": message}) + "\n")
    raise AssertionError(message)


def framed(packet: list[int], lanes: int, tdata_bits: int) -> bytes:
    lane_bits, line = tdata_bits // lanes, b""
    for start in range(0, len(packet), lanes):
        word = sum(value % (1 << lane_bits) << k * lane_bits for k, value in enumerate(packet[start : start + lanes]))
        line += bytes([start + lanes == len(packet)]) + word.to_bytes(tdata_bits // 8, "little")
    return line


def request(row: int) -> bytes:
    return framed(VECTORS["inputs"][row], VECTORS["input_lanes"], LINK["in_bits"])


class Host:
    def __init__(self, dut: Any) -> None:
        self.dut = dut
        dut.rx.value = 1
        Clock(dut.clk, CLOCK_PS, "ps", impl="gpi").start(start_high=False)

    async def hold(self, level: int, duration_ps: int) -> None:
        self.dut.rx.value = level
        await Timer(duration_ps, "ps")

    async def write(self, line: bytes) -> None:
        for byte in line:
            for level in (0, *(byte >> k & 1 for k in range(8)), 1):
                await self.hold(level, BIT_PS)

    async def read(self, patience_ps: int) -> int | None:
        start = FallingEdge(self.dut.tx)
        if await First(start, Timer(patience_ps, "ps")) is not start:
            return None
        levels = ""
        for wait in (BIT_PS // 2, *[BIT_PS] * 9):
            await Timer(wait, "ps")
            levels += str(self.dut.tx.value)
        if levels.strip("01") or levels[0] + levels[-1] != "01":
            fail(f"the UART sent the bits {levels}, which are no byte")
        return int(levels[8:0:-1], 2)

    async def check_rows(self) -> None:
        for row in range(VECTORS["rows"]):
            writer = cocotb.start_soon(self.write(request(row)))
            patience_ps = 10 * BIT_PS * (len(request(row)) + 2) + VECTORS["stall_cycles"] * CLOCK_PS
            for k, byte in enumerate(framed(VECTORS["expected"][row], VECTORS["output_lanes"], LINK["out_bits"])):
                if (got := await self.read(patience_ps)) != byte:
                    sent = "nothing" if got is None else got
                    fail(f"row {row + 1}, byte {k}: the UART sent {sent} where the reference has {byte}")
            await writer
        if await self.read(20 * BIT_PS) is not None:
            fail("the UART sent more bytes than it was asked for")


@cocotb.test()
async def rows_after_power_up(dut: Any) -> None:
    host = Host(dut)
    await host.hold(1, LINK["power_up_clocks"] * CLOCK_PS)
    await host.hold(0, CLOCK_PS)  # a glitch, which is no start bit
    await host.hold(1, BIT_PS)
    await host.check_rows()


@cocotb.test()
async def rows_after_a_break(dut: Any) -> None:
    host = Host(dut)
    await host.hold(1, LINK["power_up_clocks"] * CLOCK_PS)
    await host.write(request(0)[:-1])
    await host.hold(0, 12 * BIT_PS)
    await host.hold(1, BIT_PS)
    await host.check_rows()
