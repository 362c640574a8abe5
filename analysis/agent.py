"""A model that plays: the learner inside the simulated animal."""

from collections.abc import Mapping, Sequence

from analysis.errors import InputError
from analysis.models import Model, resolve_one
from analysis.models.definition import refuse_unknown_parameters


class Agent:
    """Any model, or a lab's model file, at fixed parameters and one trial at a time.

    `options` are stimulus names from left to right. The agent draws no random numbers: the caller
    samples from `probabilities`, then reports each completed trial to `learn`. `block_trials` is
    the block length that `IdealObserver` assumes. Nothing here is compiled.
    """

    def __init__(
        self, model: str | Model, parameters: Mapping[str, float], *, block_trials: int = 80
    ) -> None:
        self.model = resolve_one(model)
        refuse_unknown_parameters(parameters, [self.model])
        self._learner = self.model.learner(self.model.slot_values(parameters), block_trials)

    def start_session(self) -> None:
        """Begin a day. The Costa models forget here, and the Clarke models do not."""
        self._learner.start_block((), new_session=True)

    def start_block(self, options: Sequence[str]) -> None:
        """Begin a block in which these stimuli will be offered."""
        self._check(options)
        self._learner.start_block(options, new_session=False)

    def probabilities(self, options: Sequence[str]) -> Sequence[float]:
        """The probability of choosing each option. This changes no state."""
        self._check(options)
        return [1.0] if len(options) == 1 else self._learner.probabilities(options)

    def learn(self, options: Sequence[str], chosen: int, rewarded: bool) -> None:
        """Update after `options[chosen]` was chosen."""
        self._learner.learn(options, chosen, bool(rewarded))

    def _check(self, options: Sequence[str]) -> None:
        if len(options) > 2 and not self.model.any_options:
            raise InputError(
                f"{self.model.name} chooses between two options, and {len(options)} are on offer. "
                "Use a softmax model, such as FeedbackRL or Delta1C."
            )
