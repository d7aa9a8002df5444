"""Steps through a program, for each sample of a batch."""

from dataclasses import dataclass

from myhdl import always, always_comb, block

from neurosil.digital.blocks.memory import rom
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, unsigned
from neurosil.digital.program import Kind, Program

RUN, HOLD, RECALL, STATUS, TILE, FLUSH, WAIT, LOOP, HALT = map(int, Kind)


@dataclass
class Issue:
    """The present instruction, and how far it has got: `step` terms or tiles into it, on sample `sample`.

    `beat` counts the clocks of a tile.
    """

    kind: Wire
    setting: Wire
    source: Wire
    weight: Wire
    last_step: Wire
    first: Wire
    last: Wire
    target: Wire
    bias: Wire
    repeats: Wire
    step: Wire
    beat: Wire
    sample: Wire

    @classmethod
    def of(cls, program: Program) -> Issue:
        instructions = program.instructions
        return cls(
            kind=counter(HALT),
            setting=counter(len(program.settings) - 1),
            source=counter(max(i.source for i in instructions)),
            weight=counter(max(i.weight for i in instructions)),
            last_step=counter(max(i.length for i in instructions) - 1),
            first=flag(),
            last=flag(),
            target=counter(max(i.target for i in instructions)),
            bias=counter(len(program.biases) - 1),
            repeats=counter(max(i.repeats for i in instructions)),
            step=counter(max(i.length for i in instructions) - 1),
            beat=counter(max(program.batch, program.layout.lanes) - 1),
            sample=counter(program.batch - 1),
        )


@block
def sequencer(
    clk: Wire,
    running: Wire,
    waits: Wire,
    last_sample: Wire,
    changed: Wire,
    changed_sample: Wire,
    now: Issue,
    unsettled: Wire,
    *,
    program: Program,
) -> Instances:
    """Starts over whenever `running` is low, and stands still while `waits` is high.

    Each output is computed for all samples before the next begins. A loop repeats while any sample changes, which is
    harmless to those at rest. `unsettled` has a bit per sample, for the last sweep of the last loop.
    """
    instructions = program.instructions
    pc, next_pc, output_pc = (counter(len(instructions) - 1) for _ in range(3))
    has_loops = any(i.kind == LOOP for i in instructions)
    has_tiles, last_row = bool(program.columns), program.layout.lanes - 1
    sweep, moving = counter(max(1, *(i.repeats for i in instructions))), unsigned(program.batch)
    steps_on, ends, next_sample, repeats = flag(), flag(), flag(), flag()
    rows = [
        (
            (i.kind, i.setting, i.source, i.weight, i.length - 1, i.first, i.last, i.target, i.bias, i.repeats),
            f"{i.kind.name.lower()} {i.note}".strip(),
        )
        for i in instructions
    ]
    fields = (now.kind, now.setting, now.source, now.weight, now.last_step, now.first, now.last, now.target)
    # Addressed by the next pc, so that the instruction is there in the clock that it starts.
    store = rom(next_pc, (*fields, now.bias, now.repeats), label="instructions", rows=rows, clk=clk)

    @always_comb
    def find_step() -> None:
        steps_on.next = not has_tiles or (
            not waits and (now.kind != TILE or (now.beat >= last_row and now.beat >= last_sample))
        )

    @always_comb
    def find_end() -> None:
        ends.next = steps_on and now.step == now.last_step

    @always_comb
    def find_jumps() -> None:
        next_sample.next = now.last and now.sample != last_sample
        repeats.next = has_loops and now.kind == LOOP and moving != 0 and sweep != now.repeats

    @always_comb
    def choose_next() -> None:
        if not running:
            next_pc.next = 0
        elif not ends or now.kind == HALT or (next_sample and now.first):
            next_pc.next = pc
        elif next_sample:
            next_pc.next = output_pc
        elif repeats:
            next_pc.next = now.source
        else:
            next_pc.next = pc + 1

    @always(clk.posedge)
    def advance() -> None:
        pc.next = next_pc
        if not running or steps_on:
            now.beat.next = 0
        elif not waits:
            now.beat.next = now.beat + 1
        if not running:
            now.step.next = 0
            now.sample.next = 0
            sweep.next = 1
            moving.next = 0
        elif not ends:
            if steps_on:
                now.step.next = now.step + 1
        else:
            now.step.next = 0
            if now.first:
                output_pc.next = pc
            if next_sample:
                now.sample.next = now.sample + 1
            elif now.last:
                now.sample.next = 0
            if has_loops and now.kind == LOOP:
                unsettled.next = moving
                moving.next = 0
                if repeats:
                    sweep.next = sweep + 1
                else:
                    sweep.next = 1
        if has_loops and changed and running:
            moving.next[changed_sample] = 1

    return store, find_step, find_end, find_jumps, choose_next, advance
