"""The structure (.net) and constraint (.eqx) files of the book's Netteach program. Case and spacing are ignored."""

import re
from pathlib import Path

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.network import Network
from neurosil.core.errors import InputError
from neurosil.files.text import read_text

_NUMBER = r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?"
_WEIGHT = r"w\[([0-9]{1,6})\]\[([0-9]{1,6})\]\[([0-9]{1,6})\]"
_FUNCTIONS = {"lin": "linear", "sigm": "sigmoid", "bip": "tanh"}


def _bare_lines(path: Path) -> list[str]:
    return ["".join(line.partition("%")[0].lower().split()) for line in read_text(path).split("\n")]


def read_structure(path: Path) -> Network:
    """A layer's `bias` is the constant that it offers the next layer: with 0, that layer has no bias weights."""
    text = "".join(_bare_lines(path))
    layers = re.findall(r"\{layer:\[\w*\]([^{}]*):layer\}", text)
    if not text.startswith("{neuralnetwork:") or len(layers) < 2 or len(layers) != text.count("{layer"):
        raise InputError(
            f"{path} is not a Netteach structure: {{NeuralNetwork: and two or more {{Layer:[k] ... :Layer}}."
        )
    sizes, activations, offers_bias = [], [], []
    for k, layer in enumerate(layers):
        function = rf"fun=(?P<fun>lin|sigm|bip)(?:\[(?P<beta>{_NUMBER})\])?"
        fields = rf"(?:n=(?P<n>[0-9]{{1,9}})|bias=(?P<bias>{_NUMBER})|{function})*"
        found = re.fullmatch(fields, layer)
        if not found or not found["n"] or (k and not found["fun"]) or float(found["bias"] or 1) not in (0, 1):
            raise InputError(
                f"{path}, layer {k}: expected n = SIZE, bias = 0 or 1, and fun = Lin, Sigm or Bip; "
                f"found {layer[:60]!r}."
            )
        sizes.append(int(found["n"]))
        activations.append(Activation.of(_FUNCTIONS[found["fun"] or "lin"], float(found["beta"] or 1)))
        offers_bias.append(float(found["bias"] or 1))
    network = Network.layered(sizes, activations[1:-1], activations[-1])
    return network.without(
        [
            link
            for links, offered in zip(network.links, offers_bias, strict=False)
            if not offered
            for link in links[:, 0]
        ]
    )


def apply_constraints(path: Path, network: Network) -> Network:
    """Each line ties weights, W[1][1][2] = W[2][1][1], and may fix them by ending with = NUMBER."""
    for number, line in enumerate(_bare_lines(path), start=1):
        line = line.removeprefix("{eqxconstr:").removesuffix("}").removesuffix("eqxconstr").removesuffix(":")
        if not line:
            continue
        try:
            if not re.fullmatch(rf"(?:{_WEIGHT}=)+(?:{_WEIGHT}|{_NUMBER})", line):
                raise InputError("Expected W[layer][neuron][source] = another weight, or a number.")
            links = [network.link(*map(int, place)) for place in re.findall(_WEIGHT, line)]
            if not network.present[links].all():
                raise InputError("This layer has no bias weights.")
            network = network.tie(links)
            if not line.endswith("]"):
                value = float(line.rpartition("=")[2])
                if network.fixed[links[0]] and network.weights[links[0]] != value:
                    raise InputError("This weight is already fixed at another value.")
                network = network.fix(links, value)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return network
