from .core.errors import BudgetError, HardwareError, InputError, NeurosilError, ToolError
from .core.model import Model
from .core.progress import Progress
from .experiments import book
from .flows.comparison import compare
from .flows.designs import block, simulate, spice, verilog
from .flows.importing import export
from .flows.prediction import predict
from .flows.reloading import reload
from .flows.saving import save
from .flows.sweeps.run import sweep
from .flows.synthesis import synth
from .flows.tour import demo, doctor
from .flows.training import train
from .flows.workbench import workbench

__all__ = [
    "BudgetError", "HardwareError", "InputError", "Model", "NeurosilError", "Progress", "ToolError",
    "block", "book", "compare", "demo", "doctor", "export", "predict", "reload", "save", "simulate", "spice", "sweep",
    "synth", "train", "verilog", "workbench",
]  # fmt: skip
