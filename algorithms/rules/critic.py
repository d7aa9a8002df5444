"""Learning from a reward alone."""

import numpy as np

from neurosil.core.records import Floats


class ActorCritic:
    """An actor a_i = sgn(W_i x + noise) and a linear critic J = c'x, after Barto, Sutton and Anderson.

        rhat = r + discount J(x') - J(x)           W += rate rhat e           c += critic_rate rhat xbar
        e <- trace e + (1 - trace) a x'            xbar <- trace xbar + (1 - trace) x

    Call `act`, let the world move, then call `reinforce`.
    """

    def __init__(
        self,
        inputs: int,
        actions: int = 1,
        *,
        discount: float = 0.95,
        trace: float = 0.8,
        rate: float = 1.0,
        critic_rate: float = 0.1,
        noise: float = 0.1,
        seed: int = 0,
    ) -> None:
        self.discount, self.trace, self.rate, self.critic_rate, self.noise = discount, trace, rate, critic_rate, noise
        self.weights, self.eligibility = np.zeros((actions, inputs)), np.zeros((actions, inputs))
        self.values, self._recent, self._state = np.zeros(inputs), np.zeros(inputs), np.zeros(inputs)
        self._rng = np.random.default_rng(seed)

    def act(self, x: Floats) -> Floats:
        action = np.where(self.weights @ x + self._rng.normal(0, self.noise, len(self.weights)) >= 0, 1.0, -1.0)
        self.eligibility = self.trace * self.eligibility + (1 - self.trace) * np.outer(action, x)
        self._recent, self._state = self.trace * self._recent + (1 - self.trace) * x, x
        return action

    def reinforce(self, reward: float, following: Floats | None) -> float:
        """Learn from the last action's reward and the state that it led to; None ends the episode. Returns rhat."""
        future = 0.0 if following is None else self.discount * self.values @ following
        surprise = float(reward + future - self.values @ self._state)
        self.weights += self.rate * surprise * self.eligibility
        self.values += self.critic_rate * surprise * self._recent
        if following is None:
            self.eligibility[:], self._recent[:] = 0, 0
        return surprise
