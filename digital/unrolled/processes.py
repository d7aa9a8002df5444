"""A MyHDL process from generated text.

MyHDL's `always` would find the text again by tokenising it several times, and the signals by asking for its
caller's locals, which takes time that grows with the square of their number. Both are known here, so they are handed
over. That needs private names of the pinned version.
"""

import ast
import textwrap
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from myhdl import SignalType, modbv
from myhdl._always import _Always
from myhdl._instance import _CallInfo

from neurosil.digital.blocks.signals import Wire
from neurosil.digital.unrolled.source import Stage


class StageProcess(_Always):  # type: ignore[misc]
    def __init__(self, stage: Stage, trigger: Wire, names: Mapping[str, Any]) -> None:
        """`names` holds the signals and the tables that the stage can see."""
        self.stage, self.senslist, self.symdict = stage, (trigger,), dict(names)
        self.callinfo = _CallInfo(stage.name, modctxt=True, symdict=self.symdict)
        self.callername, self.modctxt, self.gen = stage.name, True, self.genfunc()
        self.sigdict = {name: value for name, value in names.items() if isinstance(value, SignalType)}
        self.losdict = {name: value for name, value in names.items() if isinstance(value, list)}

    @cached_property
    def func(self) -> Callable[[], None]:
        """The variables come from an outer function. Declared inside, each would be cleared on every clock."""
        stage, namespace = self.stage, dict(self.symdict)
        body = textwrap.indent(f"{stage.source}\nreturn {stage.name}", " ")
        exec(f"def outer({', '.join(stage.variables)}):\n{body}", namespace)
        process: Callable[[], None] = namespace["outer"](*(modbv(0)[bits:] for bits in stage.variables.values()))
        return process

    @property
    def ast(self) -> ast.Module:
        tree = ast.parse(self.stage.source)
        vars(tree).update(sourcefile=self.stage.name, lineoffset=0)
        return tree
