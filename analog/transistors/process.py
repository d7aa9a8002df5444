"""A CMOS process at one corner: the models of the transistor sizes that the cells use."""

from typing import Literal, NamedTuple

from neurosil.core.errors import InputError
from neurosil.core.records import Record

type Polarity = Literal["nmos", "pmos"]
#: Typical, slow or fast: the nMOS, then the pMOS.
Corner = Literal["tt", "ss", "ff", "sf", "fs"]

#: A supply of 1.8 V. Signal ground lies below its middle, where neither half of a MOS switch conducts well.
VDD_V, VSS_V = 1.05, -0.75
#: Signals stay within this of ground.
SWING_V = 0.55


class Size(NamedTuple):
    polarity: Polarity
    width_um: float
    length_um: float


#: Every size in the cells, by its job. Wider devices are these in parallel, as a layout would have them.
SINK = Size("nmos", 6, 3)
INPUT = Size("nmos", 16, 0.8)
MIRROR = Size("pmos", 6, 0.8)
LONG_MIRROR = Size("pmos", 6, 6)
TRIODE = Size("nmos", 1.5, 30)
DISCHARGE = Size("nmos", 1.5, 3)
PULL_UP = Size("pmos", 0.6, 30)
SWITCH_N = Size("nmos", 0.5, 0.16)
SWITCH_P = Size("pmos", 0.5, 0.16)
SIZES = (SINK, INPUT, MIRROR, LONG_MIRROR, TRIODE, DISCHARGE, PULL_UP, SWITCH_N, SWITCH_P)


class Card(Record):
    """A BSIM4 model, and the sizes for which it holds, as (least, limit)."""

    name: str
    polarity: Polarity
    widths_um: tuple[float, float]
    lengths_um: tuple[float, float]
    parameters: dict[str, float]
    #: The deviation of one device's threshold is this over the root of its area.
    mismatch_v_um: float

    def covers(self, size: Size) -> bool:
        return (
            size.polarity == self.polarity
            and self.widths_um[0] <= size.width_um < self.widths_um[1]
            and self.lengths_um[0] <= size.length_um < self.lengths_um[1]
        )


class Process(Record):
    name: Literal["generic", "sky130"]
    corner: Corner
    cards: tuple[Card, ...]

    def card(self, size: Size) -> Card:
        for card in self.cards:
            if card.covers(size):
                return card
        own = [card for card in self.cards if card.polarity == size.polarity]
        raise size_error(size, [card.widths_um for card in own], [card.lengths_um for card in own])


def size_error(size: Size, widths_um: list[tuple[float, float]], lengths_um: list[tuple[float, float]]) -> InputError:
    spans = [f"{min(map(min, bins)):g} to under {max(map(max, bins)):g} um" for bins in (widths_um, lengths_um)]
    return InputError(
        f"There is no model of a {size.width_um:g} um wide, {size.length_um:g} um long {size.polarity} transistor. "
        f"The models cover widths of {spans[0]} and lengths of {spans[1]}."
    )


#: For circuits with a bipolar pair, which the MOS models of a PDK do not supply.
NPN_GAIN = 100.0
NPN = {"is": 1e-15, "bf": NPN_GAIN, "br": 1, "vaf": 100, "rb": 100, "cje": 2e-14, "cjc": 1e-14, "tf": 5e-11}

# Round figures for a 1.8 V process, fitted to no foundry. BSIM4's defaults supply the rest. A simpler model would
# have no weak inversion, which is where a MOS pair follows tanh.
_COMMON = {
    **{"level": 54, "version": 4.8, "toxe": 4e-9, "toxp": 4e-9, "toxm": 4e-9, "ndep": 3e17, "k1": 0.45, "k2": 0},
    **{"nfactor": 1.2, "dvt0": 0.5, "k3": 0, "lpe0": 0, "eta0": 0.01, "pclm": 0.6, "pdiblc1": 0, "pdiblc2": 5e-4},
    **{
        "ua": 3e-10,
        "ub": 5e-19,
        "cgso": 3e-10,
        "cgdo": 3e-10,
        "cjs": 1e-3,
        "cjd": 1e-3,
        "cjsws": 1e-10,
        "cjswd": 1e-10,
    },
}
_THRESHOLD_V, _MOBILITY = {"nmos": 0.5, "pmos": -0.6}, {"nmos": 0.035, "pmos": 0.009}
_SLOWNESS = {"s": 1, "t": 0, "f": -1}


def generic(corner: Corner = "tt") -> Process:
    """Our own models. A slow device has 8% more threshold and 8% less mobility, and a fast one the reverse."""

    def card(polarity: Polarity, speed: str) -> Card:
        shift = 0.08 * _SLOWNESS[speed]
        own = {"vth0": _THRESHOLD_V[polarity] * (1 + shift), "u0": _MOBILITY[polarity] * (1 - shift)}
        return Card(
            name=f"generic_{polarity}",
            polarity=polarity,
            widths_um=(0.4, 100),
            lengths_um=(0.15, 100),
            parameters=_COMMON | own,
            mismatch_v_um=4e-3,
        )

    return Process(name="generic", corner=corner, cards=(card("nmos", corner[0]), card("pmos", corner[1])))
