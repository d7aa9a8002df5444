"""Finding nodes that nothing ties to ground.

A transient that starts from initial conditions gives such a node a voltage, and no warning.
"""

import re
from collections import defaultdict

#: For each kind of part: how many nodes it has, and which of them it joins for direct current.
_PARTS: dict[str, tuple[int, tuple[int, ...]]] = {
    **dict.fromkeys("rlvdh", (2, (0, 1))),
    **dict.fromkeys("cif", (2, ())),
    "e": (2, (0, 1)),
    "s": (4, (0, 1)),
    "q": (3, (0, 1, 2)),
    "m": (4, (0, 2, 3)),
}


def floating_nodes(deck: str) -> list[str]:
    """Those of the top level with no path for direct current to ground. A part that is not understood conducts."""
    lines = re.sub(r"\n\s*\+", " ", re.sub(r"(?m)^\s*\*.*\n|[;$].*", "", deck.lower().partition("\n")[2]))
    scopes: list[tuple[list[str], _Groups]] = [([], _Groups())]
    cells: dict[str, list[str]] = {}
    for line in re.sub(r"(?s)\.control.*?\.endc", "", lines).splitlines():
        words, groups = line.split(), scopes[-1][1]
        match words:
            case [".subckt", *names]:
                scopes.append(([name for name in names if "=" not in name], _Groups()))
            case [".ends", *_] if len(scopes) > 1:
                name, *pins = scopes.pop()[0] or [""]
                cells[name] = [groups.find(pin) for pin in pins]
            case [".include" | ".inc" | ".lib" | ".global", *_]:
                return []  # the circuit is not all here
            case [name, *rest] if name[0].isalpha():
                for joined in _paths(name[0], rest, line, cells):
                    groups.join(joined)
    return [node for node in list(scopes[0][1].leaders) if scopes[0][1].find(node) != "0"]


def _paths(kind: str, words: list[str], line: str, cells: dict[str, list[str]]) -> list[list[str]]:
    """The part's nodes, in groups that it joins."""
    if kind in _PARTS:
        count, joined = _PARTS[kind]
        nodes = words[:count]
        return [[node for k, node in enumerate(nodes) if k in joined], *([node] for node in nodes)]
    if kind in "bg":
        # A current source conducts only if its own voltage sets it.
        own = any(f"v({node}" in line or node in words[2:4] for node in words[:2] if node != "0")
        return [words[:2]] if own or re.search(r"\sv\s*=", line) else [[node] for node in words[:2]]
    *nodes, cell = [word for word in words if "=" not in word] or [""]
    if kind != "x" or len(cells.get(cell, ())) != len(nodes):
        return [[*nodes, "0"]]
    paths = defaultdict(list, {"0": ["0"]})
    for leader, node in zip(cells[cell], nodes, strict=True):
        paths[leader].append(node)
    return list(paths.values())


class _Groups:
    """Nodes that are joined. Ground leads its own group."""

    def __init__(self) -> None:
        self.leaders = {"0": "0", "gnd": "0"}

    def find(self, node: str) -> str:
        while (leader := self.leaders.setdefault(node, node)) != node:
            self.leaders[node] = node = self.leaders[leader]
        return node

    def join(self, nodes: list[str]) -> None:
        found = [self.find(node) for node in nodes]
        self.leaders.update(dict.fromkeys(found, "0" if "0" in found else next(iter(found), "0")))
