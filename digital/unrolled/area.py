"""How many LUTs a circuit takes, estimated without a synthesis tool.

Each cell is taken apart into single bits. Carry chains stay as they are, the logic between them is packed greedily
into LUTs, and the LUTs that an output depends on are counted. The rules follow Yosys: synth_xilinx for 6-input LUTs
and synth_ice40 for 4-input ones.
"""

import ast
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched, zip_longest

import numpy as np
from numpy.typing import NDArray

from neurosil.digital.unrolled.cells import Cell

#: LUTs for each partial product of a multiplier, by the inputs of a LUT.
_PRODUCT_LUTS = {6: 1.6, 4: 2.5}
#: LUTs for each distinct piece of a table that is too large for one, and for each choice between two pieces.
_PIECE_LUTS, _CHOICE_LUTS = {6: 1.0, 4: 0.8}, {6: 0.2, 4: 0.8}
#: Yosys spends more LUTs to shorten a path. This is what it adds, on average, to a LUT that reads another.
_DEPTH_LUTS = {6: 0.3, 4: 0.1}
#: A comparison that takes more LUTs than this in a chain is built as a tree.
_MOST_RIPPLED = 5


@dataclass(eq=False, slots=True)
class _Net:
    reads: tuple[_Net, ...] = ()
    luts: float = 0.0
    #: If it is plain logic, which a reader's LUT may take in: the nets that decide it.
    logic_of: tuple[_Net, ...] = ()

    @property
    def cone(self) -> tuple[_Net, ...]:
        return self.logic_of or (self,)


type Bit = _Net | int
type Word = list[Bit]


def estimate_luts(cells: Iterable[Cell], lut_inputs: int = 6) -> int:
    """For the live cells of a circuit. Carry cells, wide multiplexers and a 6-input FPGA's inverters are not LUTs."""
    mapper, words, read = _Mapper(lut_inputs), dict[Cell, Word](), set[Cell]()
    for cell in cells:
        read.update(cell.operands if cell.initial is None else ())
        words[cell] = mapper.cell(cell, words)
    results = [cell for cell in words if cell not in read or cell.label == "output"]
    results += [cell.operands[0] for cell in words if cell.initial is not None]
    live, waiting = set[_Net](), _nets(bit for cell in results for bit in words[cell])
    while waiting:
        if (net := waiting.pop()) not in live:
            live.add(net)
            waiting += net.reads
    return round(sum(sorted(net.luts for net in live)))


def _nets(bits: Iterable[Bit]) -> list[_Net]:
    return [bit for bit in dict.fromkeys(bits) if isinstance(bit, _Net)]


def _fitted(word: Word, bits: int) -> Word:
    return (word + [0] * bits)[:bits]


def _trimmed(word: Word) -> Word:
    return word[: max((k + 1 for k, bit in enumerate(word) if bit != 0), default=0)]


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> ast.expr:
    return ast.parse(expression.replace("{", "operand").replace("}", ""), mode="eval").body


def _number(node: ast.expr | None) -> int:
    assert isinstance(node, ast.Constant)
    assert isinstance(node.value, int)
    return node.value


@lru_cache(maxsize=1024)
def _columns(words: tuple[int, ...], address_bits: int, lut_inputs: int) -> list[tuple[bytes, list[int], float]]:
    """For each bit of a table's words: its truth table, the address bits that it depends on, and its LUTs."""
    table = np.array((words + words[-1:] * (1 << address_bits))[: 1 << address_bits])
    columns, seen = [], set[bytes]()
    for place in range(max(words).bit_length()):
        column = (table >> place & 1).astype(np.uint8)
        used = [k for k in range(address_bits) if np.diff(column.reshape(-1, 2, 1 << k), axis=1).any()]
        columns.append((column.tobytes(), used, _column_luts(column, lut_inputs, seen)))
    return columns


def _column_luts(column: NDArray[np.uint8], lut_inputs: int, seen: set[bytes]) -> float:
    """Halve a truth table until its pieces fit a LUT. A piece that was `seen` before is shared."""
    if column.min() == column.max() or (key := (column ^ column[0]).tobytes()) in seen:
        return 0.0
    seen.add(key)
    if len(column) <= 1 << lut_inputs:
        return _PIECE_LUTS[lut_inputs]
    return _CHOICE_LUTS[lut_inputs] + sum(_column_luts(half, lut_inputs, seen) for half in np.split(column, 2))


class _Mapper:
    def __init__(self, lut_inputs: int) -> None:
        self.lut_inputs = lut_inputs
        #: A 4-input FPGA takes a LUT for each bit of a sum. A 6-input one has that gate in its carry chain.
        self.narrow = lut_inputs < 6
        self.known: dict[Hashable, _Net] = {}

    def cell(self, cell: Cell, words: Mapping[Cell, Word]) -> Word:
        if cell.initial is not None or cell.expression.startswith("x["):
            return [_Net() for _ in range(cell.bits)]
        operands = [words[operand] for operand in cell.operands]
        if len(cell.entries) > 2:
            return _fitted(self._lookup(cell.entries, operands[0]), 1)
        return _fitted(self._word(_parsed(cell.expression), cell, operands), cell.bits)

    def _word(self, node: ast.expr, cell: Cell, operands: Sequence[Word]) -> Word:
        def word(part: ast.expr) -> Word:
            return self._word(part, cell, operands)

        match node:
            case ast.Constant(value=int(number)):
                return [number >> k & 1 for k in range(number.bit_length())]
            case ast.Name(id=name):
                return operands[int(name.removeprefix("operand"))]
            case ast.Subscript(value=ast.Name(id=name)) if not name.startswith("operand"):
                return self._lookup(cell.words, word(node.slice))
            case ast.Subscript(slice=ast.Slice(lower=end, upper=first)):
                return word(node.value)[_number(first) : _number(end)]
            case ast.Subscript():
                return word(node.value)[_number(node.slice) :][:1]
            case ast.UnaryOp(op=ast.Not()):
                return [self._gate("not", *word(node.operand))]
            case ast.IfExp():
                flag, pairs = word(node.test)[0], zip_longest(word(node.body), word(node.orelse), fillvalue=0)
                return [a if a == b else self._gate("choose", flag, a, b) for a, b in pairs]
            case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
                return [self._gate("equal", *word(node.left), *word(right))]
            case ast.Compare(comparators=[right]):
                # Many read the flag, so none takes its logic in.
                flag = self._comparison(word(node.left), word(right))
                return [_Net((flag,)) if isinstance(flag, _Net) else flag]
            case ast.BinOp(op=ast.LShift()):
                return [0] * _number(node.right) + word(node.left)
            case ast.BinOp(op=ast.RShift()):  # a truth table, shifted by its address
                return [self._gate(_number(node.left), *word(node.right))]
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                a, b = (_fitted(word(part), cell.bits) for part in (node.left, node.right))
                if isinstance(node.op, ast.Add):
                    return self._sum(a, b, 0)
                return self._sum(a, [self._bitwise(ast.BitXor, bit, 1) for bit in b], 1)
            case ast.BinOp(op=ast.Mult()):
                return self._product(_trimmed(word(node.left)), _trimmed(word(node.right)))
            case ast.BinOp():
                pairs = zip_longest(word(node.left), word(node.right), fillvalue=0)
                return [self._bitwise(type(node.op), a, b) for a, b in pairs]
        raise ValueError(f"The area of {cell.expression!r} is not known.")

    def _bitwise(self, op: type[ast.operator], a: Bit, b: Bit) -> Bit:
        a, b = (b, a) if isinstance(a, int) else (a, b)
        if isinstance(b, _Net):
            return self._gate(op.__name__, a, b)
        if op is ast.BitXor:
            return a if not b else 1 - a if isinstance(a, int) else self._gate("not", a)
        return a if b == (op is ast.BitAnd) else b

    def _gate(self, function: Hashable, *bits: Bit) -> Bit:
        """Any function of these bits. It takes in the logic that feeds it, for as long as one LUT holds it all."""
        if not (inputs := _nets(bits)):
            return 0
        if (key := (function, bits)) not in self.known:
            cones = {net: net.cone for net in inputs}
            for widest in sorted(inputs, key=lambda net: -len(cones[net])):
                if len({leaf for cone in cones.values() for leaf in cone}) <= self.lut_inputs:
                    break
                cones[widest] = (widest,)
            reads = tuple(dict.fromkeys(leaf for cone in cones.values() for leaf in cone))
            luts = max(-(-(len(reads) - 1) // (self.lut_inputs - 1)), self.narrow)
            if len(inputs) == 1 and not self.narrow:  # an inverter
                self.known[key] = _Net((inputs[0],), 0, reads)
            else:
                deep = any(len(net.logic_of) > 1 for net in reads)
                self.known[key] = _Net(reads, luts * (1 + deep * _DEPTH_LUTS[self.lut_inputs]), reads * (luts <= 1))
        return self.known[key]

    def _sum(self, a: Word, b: Word, carry: Bit) -> Word:
        total: Word = []
        for x, y in zip(a, b, strict=True):
            if len(a) <= 2:  # too short for a carry chain
                total.append(self._gate("sum", x, y, carry))
                carry = self._gate("carry", x, y, carry)
            elif self.narrow:
                total.append(self._gate("sum", x, y, carry) if len(_nets((x, y, carry))) > 1 else x or y or carry)
                carry = _Net(tuple(_nets((x, y, carry)))) if [x, y, carry].count(0) < 2 else 0
            else:
                differ = self._bitwise(ast.BitXor, x, y)
                reads = tuple(_nets((differ, x, carry)))
                carry = _Net(reads) if reads else int([x, y, carry].count(1) > 1)
                total.append(_Net(reads) if reads else differ)
        return total

    def _comparison(self, a: Word, b: Word) -> Bit:
        """Groups of bits that fit a LUT each say "greater" and "equal", and a carry chain joins them."""
        groups: list[Word] = [[]]
        for pair in zip_longest(_trimmed(a), _trimmed(b), fillvalue=0):
            if len(_nets([*groups[-1], *pair])) > self.lut_inputs:
                groups.append([])
            groups[-1] += pair
        if len(groups) == 1:
            return self._gate("greater", *groups[0])
        if len(groups) == 2 and len(chain := self._rippled(groups[0] + groups[1])) <= _MOST_RIPPLED:
            return chain[-1]
        parts = [self._gate(name, *group) for group in groups for name in ("greater", "equal")]
        if len(groups) == 2:
            return self._gate("either", parts[0], *parts[2:])
        return _Net(tuple(_nets(parts)))

    def _rippled(self, pairs: Word) -> Word:
        """A short comparison as a chain of LUTs, which also take in the gates before them."""
        chain: Word = [0]
        group: Word = []
        for pair in batched(pairs, 2, strict=True):
            leaves = {leaf for net in _nets([*group, *pair]) for leaf in net.cone}
            if group and len(leaves) + len(_nets(chain[-1:])) > self.lut_inputs:
                chain, group = [*chain, self._gate("ripple", chain[-1], *group)], []
            group += pair
        return [*chain[1:], self._gate("ripple", chain[-1], *group)]

    def _product(self, a: Word, b: Word) -> Word:
        if min(len(a), len(b)) <= 1:
            return [self._bitwise(ast.BitAnd, x, y) for x in a for y in b]
        whole = _Net(tuple(_nets(a + b)), _PRODUCT_LUTS[self.lut_inputs] * len(a) * len(b) / (1 + (a == b)))
        return [_Net((whole,)) for _ in a + b]

    def _lookup(self, words: tuple[int, ...], address: Word) -> Word:
        looked_up: Word = []
        for function, used, luts in _columns(words, len(address), self.lut_inputs):
            bits = [address[k] for k in used]
            fits = len(_nets(bits)) <= self.lut_inputs
            looked_up.append(self._gate(function, *bits) if fits else _Net(tuple(_nets(bits)), luts))
        return looked_up
