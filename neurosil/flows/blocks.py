"""The blocks that run on a table and are set beside float: the learning machines and the pulse-coded neuron."""

from collections.abc import Mapping
from typing import Any

from neurosil.core.progress import Progress
from neurosil.flows.folders import to_json
from neurosil.results import Checked

#: Each block, with its other names.
TABLE_BLOCKS = {
    "backprop": ("back-propagation", "backpropagation", "backprop-engine"),
    "delta": ("delta-rule",),
    "hebb": ("hebbian",),
    "oja": (),
    "kohonen": ("som", "som-engine"),
    "rbf": ("rbf-engine",),
    "pulse": ("pulse-coded",),
}


def table_block_named(name: str) -> str | None:
    return next((block for block, others in TABLE_BLOCKS.items() if name in (block, *others)), None)


def table_block(
    name: str, settings: Mapping[str, Any], data: Any, options: Mapping[str, Any], progress: Progress
) -> tuple[dict[str, bytes], Checked]:
    """The design's files, and what the simulator made of it."""
    # These bring scikit-learn and Matplotlib, which the other blocks and `simulate` do without.
    from neurosil.flows.on_chip.learning import learning_block
    from neurosil.flows.on_chip.pulses import pulse_block
    from neurosil.report.blocks import block_plot

    design, result = (
        pulse_block(settings, data, options, progress)
        if name == "pulse"
        else learning_block(name, settings, data, options, progress)
    )
    return {**design.files(), "results.json": to_json(result), "results.svg": block_plot(result)}, result
