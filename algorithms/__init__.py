"""The float reference: estimators that know their mathematics and their graph, and nothing about hardware."""

import lazy_loader

# __init__.pyi lists the names. Each is imported on first use, since scikit-learn takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
