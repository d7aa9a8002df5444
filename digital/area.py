"""What each engine takes of an iCE40, estimated without a synthesis tool. `benchmarks/area.py` sets it beside Yosys."""

from neurosil.digital.network import FixedNetwork
from neurosil.digital.program import Combine, Program, Term
from neurosil.digital.unrolled.area import estimate_luts
from neurosil.digital.unrolled.design import circuit_of
from neurosil.digital.unrolled.pipeline import assign_stages


def program_luts(program: Program) -> int:
    """For the serial and systolic engines. The factors are a least-squares fit to Yosys 0.23's synth_ice40."""
    size, settings = program.size, program.settings
    product, square = size.operand_bits * size.weight_bits, (max(size.operand_bits, size.weight_bits) + 1) ** 2
    terms = {setting.term for setting in settings} - {Term.PLAIN}
    in_neuron = square if terms & {Term.SQUARED_GAP, Term.ABSOLUTE_GAP} else product * bool(terms)
    in_cell = product if all(setting.on_array == Term.PRODUCT for setting in settings) else square
    divides = any(setting.combine == Combine.DIVIDE for setting in settings)
    interpolates = any(setting.finish.segments for setting in settings)
    control = 171 + 206 * (program.batch > 1)
    multipliers = 1.7 * in_neuron + 3.6 * in_cell * program.layout.lanes * len(program.columns)
    for_a_sum_bit = 12.4 + 13.9 * divides + 1.8 * size.weight_bits * bool(program.scales)
    for_a_result_bit = 3.9 * len(settings) + 5.4 * (program.layout.lanes - 1) + 14.1 * interpolates
    return round(control + multipliers + for_a_sum_bit * size.sum_bits + for_a_result_bit * size.result_bits)


def memory_bits(program: Program) -> int:
    """Weights, biases, tables and working memory, which mostly go into RAM blocks."""
    size, layout = program.size, program.layout
    weights = len(program.weights) + len(program.scales) + sum(map(len, program.columns))
    tables = sum(len(setting.finish.table) for setting in program.settings if setting.finish.table is not None)
    words = program.memory_rows * layout.lanes + len(program.input_addresses) + len(program.output_addresses)
    stored = weights * size.weight_bits + len(program.biases) * program.bias_bits
    return stored + (tables + words * program.batch) * size.result_bits


def of_unrolled(network: FixedNetwork) -> tuple[int, int, int]:
    """LUTs, bits of memory, and the latency in clocks. Its weights and tables are all logic."""
    cells = circuit_of(network).live_cells()
    return estimate_luts(cells, lut_inputs=4), 0, max(assign_stages(cells).values()) + 2
