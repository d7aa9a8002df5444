"""The operations that a graph is made of. Each node gives one vector per sample, and names the nodes that it reads."""

from typing import Annotated, Literal

from pydantic import Field

from neurosil.core.functions import FunctionName
from neurosil.core.records import Floats, Ints, Record

INPUT = "input"


class Op(Record):
    # Names reach Verilog comments and SPICE nodes. SPICE ignores letter case, so only one case is allowed.
    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")
    inputs: tuple[str, ...] = Field(min_length=1)


class Take(Op):
    """Join the inputs end to end, then select `indices` (all of them if None)."""

    op: Literal["take"] = "take"
    indices: Ints | None = None


class Affine(Op):
    """weights @ x + bias."""

    op: Literal["affine"] = "affine"
    weights: Floats
    bias: Floats
    #: The weights came already quantised, and digital hardware keeps every bit of them.
    quantised: bool = False


class Distance(Op):
    """For each centre c, the sum of weights * (x - c)**2 or of weights * |x - c|."""

    op: Literal["distance"] = "distance"
    centres: Floats
    metric: Literal["squared", "absolute"] = "squared"
    weights: Floats | None = None


class Map(Op):
    """function(gain * x), element by element."""

    op: Literal["map"] = "map"
    function: FunctionName
    gain: float = Field(default=1.0, gt=0)


class Round(Op):
    """The nearest multiple of 2**-frac_bits, from `low` to `high` times that: a format that the model came with."""

    op: Literal["round"] = "round"
    frac_bits: int = Field(ge=-60, le=60)
    low: int = Field(ge=-(2**31))
    high: int = Field(lt=2**32)
    ties: Literal["even", "up"] = "even"


class Lookup(Op):
    """Truth tables over single bits of a Round's whole numbers, in two's complement. Only digital hardware has them.

    Bit j of table t's address is bit `bits[t, j]` of element `elements[t, j]`. It gives `entries[t, address]`, 0 or 1.
    """

    op: Literal["lookup"] = "lookup"
    elements: Ints
    bits: Ints
    entries: Ints


class Reduce(Op):
    """One output for each group of elements. A difference is the first element less the others."""

    op: Literal["reduce"] = "reduce"
    fold: Literal["sum", "difference", "product", "min", "max"]
    groups: tuple[tuple[int, ...], ...]


class Divide(Op):
    """The first input over the second, which may be a single value; `on_zero` where that is zero."""

    op: Literal["divide"] = "divide"
    on_zero: float = 0.0


class Winner(Op):
    """One-hot code of the least or the greatest element. The lowest index wins a tie."""

    op: Literal["winner"] = "winner"
    pick: Literal["min", "max"] = "max"


class Delay(Op):
    """The input's value at the previous sample. It alone may read a node that comes later."""

    op: Literal["delay"] = "delay"
    initial: Floats


class Loop(Op):
    """A state that starts as the input. Nodes of `body` read it by this node's name; the last one drives it."""

    body: tuple[Node, ...] = Field(min_length=1)


class Settle(Loop):
    """Replace the state by the body's output until a sweep changes nothing, for at most `limit` sweeps.

    With no `order` all elements change together; otherwise one at a time, in that order.
    With `hold_on_zero`, an element for which the body gives zero keeps its value.
    """

    op: Literal["settle"] = "settle"
    limit: int = Field(ge=1, le=65535)
    order: Ints | None = None
    hold_on_zero: bool = False


class Relax(Loop):
    """Follow tau du/dt = body(u) - u for `duration` time constants."""

    op: Literal["relax"] = "relax"
    duration: float = Field(gt=0, le=10_000)


type Node = Annotated[
    Take | Affine | Distance | Map | Round | Lookup | Reduce | Divide | Winner | Delay | Settle | Relax,
    Field(discriminator="op"),
]
