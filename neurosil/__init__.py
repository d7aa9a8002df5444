"""Neural networks to verified Verilog and SPICE. Each command of the command line is a function here."""

import lazy_loader

# __init__.pyi lists the names. Each is imported on first use, since `neurosil --help` needs no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
