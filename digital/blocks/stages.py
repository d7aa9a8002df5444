"""What passes between the stages of the neuron."""

from dataclasses import dataclass

from neurosil.digital.blocks.signals import Wire, flag, signed, unsigned


@dataclass
class Terms:
    """One input and its weight per clock. `bias` counts with the first of a sum; `tag` comes back with its result."""

    valid: Wire
    first: Wire
    last: Wire
    x: Wire
    weight: Wire
    bias: Wire
    tag: Wire
    #: The second weight of a weighted distance.
    scale: Wire = None

    def following(self, bits: int) -> Terms:
        """A later stage, in which x is the whole term."""
        return Terms(flag(), flag(), flag(), signed(bits), None, signed(len(self.bias)), unsigned(len(self.tag)))


@dataclass
class Result:
    valid: Wire
    value: Wire
    tag: Wire

    @classmethod
    def of(cls, bits: int, tag: Wire) -> Result:
        return cls(flag(), signed(bits), unsigned(len(tag)))
