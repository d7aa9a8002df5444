"""Neural networks to verified Verilog and SPICE. Each command of the command line is a function here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurosil.core.errors import BudgetError, HardwareError, InputError, NeurosilError, ToolError
    from neurosil.core.model import Model
    from neurosil.core.progress import Progress
    from neurosil.experiments import book
    from neurosil.flows.comparison import compare
    from neurosil.flows.designs import block, simulate, spice, verilog
    from neurosil.flows.importing import export
    from neurosil.flows.prediction import predict
    from neurosil.flows.reloading import reload
    from neurosil.flows.saving import save
    from neurosil.flows.sweeps.run import sweep
    from neurosil.flows.synthesis import synth
    from neurosil.flows.tour import demo, doctor
    from neurosil.flows.training import train
    from neurosil.flows.workbench import workbench

__all__ = [
    "BudgetError", "HardwareError", "InputError", "Model", "NeurosilError", "Progress", "ToolError",
    "block", "book", "compare", "demo", "doctor", "export", "predict", "reload", "save", "simulate", "spice", "sweep",
    "synth", "train", "verilog", "workbench",
]  # fmt: skip

# Imported on first use: the numerical libraries take seconds, and `neurosil --help` needs none of them.
_HOMES = {
    "core.errors": ("BudgetError", "HardwareError", "InputError", "NeurosilError", "ToolError"),
    "core.model": ("Model",),
    "core.progress": ("Progress",),
    "experiments": ("book",),
    "flows.comparison": ("compare",),
    "flows.designs": ("block", "simulate", "spice", "verilog"),
    "flows.importing": ("export",),
    "flows.prediction": ("predict",),
    "flows.reloading": ("reload",),
    "flows.saving": ("save",),
    "flows.sweeps.run": ("sweep",),
    "flows.synthesis": ("synth",),
    "flows.tour": ("demo", "doctor"),
    "flows.training": ("train",),
    "flows.workbench": ("workbench",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"neurosil.{module}"), name)
    raise AttributeError(f"module 'neurosil' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
