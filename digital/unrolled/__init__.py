"""The unrolled engine: every operation of a network has hardware of its own, so a sample enters on every clock.

`lowering` turns a `FixedNetwork` into a `Circuit` of cells, `pipeline` cuts that into stages, `source` writes it as
MyHDL, and `blocks` gives it its ports. `size` says beforehand whether that is possible, and whether it is wise.
"""
