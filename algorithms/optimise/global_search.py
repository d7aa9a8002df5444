"""Ways out of a local minimum."""

import math
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from neurosil.algorithms.optimise.loop import Result
from neurosil.algorithms.optimise.problem import Objective
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

#: From a state and its cost to a random neighbour and its cost.
type Move[S] = Callable[[S, float, random.Random], tuple[S, float]]
_IDLE_LEVELS = 5


def multistart(local: Callable[[Floats], Result], starts: Iterable[Floats]) -> Result:
    """Run `local` from each start and keep the best: by validation error if it has one, and else by cost."""
    return min(map(local, starts), key=lambda result: min(result.validation_history or [result.cost]))


def jog(local: Callable[[Floats], Result], start: Floats, amplitude: float, jogs: int = 5, seed: int = 0) -> Result:
    """Each time `local` stops short of its goal, add uniform noise of +-amplitude to the best weights and go on."""
    rng, best = np.random.default_rng(seed), local(start)
    history = list(best.history)
    for _ in range(jogs):
        if best.reason == "goal reached":
            break
        result = local(best.weights + rng.uniform(-amplitude, amplitude, len(start)))
        history += result.history
        best = result if result.cost < best.cost else best
    return replace(best, history=history)


def gaussian_move(objective: Objective, size: float) -> Move[Floats]:
    """Neighbours for weights: one weight takes a normal step."""

    def move(w: Floats, _: float, rng: random.Random) -> tuple[Floats, float]:
        w = w.copy()
        w[rng.randrange(len(w))] += rng.gauss(0, size)
        return w, objective.value(w)

    return move


def accepts(rise: float, temperature: float, chance: float, *, linear: bool = False) -> bool:
    """Whether exp(-rise / T) exceeds `chance`, uniform on [0, 1]. The cheaper `linear` rule takes 1 - rise / T."""
    return rise <= 0 or (1 - rise / temperature if linear else math.exp(-rise / temperature)) > chance


@dataclass
class Annealed[S]:
    #: The best state seen, and the last.
    state: S
    cost: float
    last: S
    #: For each level: its temperature, the share of moves accepted, the moves tried, and the cost at its end.
    levels: list[tuple[float, float, int, float]]


def anneal[S](
    move: Move[S],
    start: S,
    cost: float,
    temperature: float,
    moves: int,
    *,
    cooling: float = 0.95,
    most_levels: int = 1000,
    enough_accepted: int | None = None,
    linear: bool = False,
    finish: Callable[[S], tuple[S, float]] | None = None,
    seed: int = 0,
) -> Annealed[S]:
    """Try `moves` neighbours at each temperature, taking those that `accepts`; then T <- cooling T.

    Ends after five cold levels with no new best. A level ends early once `enough_accepted` moves were taken.
    `finish` is a local method for the best state.
    """
    if not (temperature > 0 and 0 < cooling <= 1 and moves > 0):
        raise InputError("Annealing needs a positive temperature and number of moves, and a cooling factor in (0, 1].")
    rng, state, idle = random.Random(seed), start, 0
    result = Annealed(start, cost, start, [])
    while idle < _IDLE_LEVELS and len(result.levels) < most_levels and temperature > 1e-300:
        best_before, accepted, changed, tried = result.cost, 0, 0, 0
        while tried < moves and accepted != enough_accepted:
            neighbour, its_cost = move(state, cost, rng)
            tried += 1
            if accepts(its_cost - cost, temperature, rng.random(), linear=linear):
                accepted, changed, state, cost = accepted + 1, changed + (its_cost > cost), neighbour, its_cost
                if cost < result.cost:
                    result.state, result.cost = state, cost
        result.levels.append((temperature, accepted / tried, tried, cost))
        # While many uphill moves pass, the best state is luck, and waiting for a better one would end the run hot.
        idle = idle + 1 if result.cost == best_before and changed < 0.02 * tried else 0
        temperature *= cooling
    result.last = state
    if finish and (polished := finish(result.state))[1] < result.cost:
        result.state, result.cost = polished
    return result


def starting_temperature[S](
    move: Move[S], start: S, cost: float, acceptance: float = 0.4, moves: int = 2000, seed: int = 0
) -> float:
    """The temperature at which pilot runs accept this share of the moves. 0.3 to 0.5 is as good as any hotter start."""
    rng = random.Random(seed)
    temperature = float(np.mean([abs(move(start, cost, rng)[1] - cost) for _ in range(50)])) or 1.0
    for k in range(24):
        pilot = anneal(move, start, cost, temperature, moves, most_levels=1, seed=seed + k)
        start, (_, share, _, cost) = pilot.last, pilot.levels[0]
        temperature *= math.exp(4 * (acceptance - share) / (1 + k / 6))
    return temperature
