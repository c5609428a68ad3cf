"""The keys of the `induction` stage, checked against each other and against the norms in scope."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Self

from pydantic import (
    ValidationInfo,
    model_validator,
)

from normdsl.diagnostics import listed, suggest
from normdsl.game import checks
from normdsl.game.setting import NO_ROLE
from normdsl.induction.keys import InductionKeys
from normdsl.induction.society_keys import Phase
from normdsl.language.model import NormSet, fold
from normdsl.runner.config.base import Invalid, norms_in_scope, supplied_names

LEARNERS = ("joint", "published")
_HISTORY_COLUMNS = ("agent", "role", "t", "action", "expert")
_WORLD_COLUMNS = ("pay", "fine")


class InductionConfig(InductionKeys):
    """Agents play a Markov game, in the `world` that is in scope, and work out which candidate norms are enforced."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_depend(cls, keys: object, info: ValidationInfo) -> object:
        if not isinstance(keys, dict):
            return keys
        scope = norms_in_scope(info)
        in_world = {"cost": 0, "tip": 0} if scope is not None and scope.world else {}
        return in_world | ({"replan_every": 2} if keys.get("learner") == "published" else {}) | keys

    @model_validator(mode="after")
    def _is_playable(self, info: ValidationInfo) -> Self:
        if not self.roles:
            raise Invalid(
                "the game needs at least one agent", "agents", "give it `agents`, `experts` or `policies`"
            )
        if sum(self.agents.values()) and not self.candidates:
            advice = "give them `candidates`, or make them `experts`, who know what is enforced"
            raise Invalid("the learners need at least one candidate norm", "candidates", advice)
        self._check_size()
        self._check_time()
        self._check_society()
        if (supplied := supplied_names(info)) is not None:
            self._check_supplied(supplied)
        if (scope := norms_in_scope(info)) is not None:
            self._check_names(scope)
        return self

    def _check_society(self) -> None:
        self.check_network(sum(count for _, headcount in self.headcounts for count in headcount.values()))
        for place, phase in enumerate(self.phases):
            if phase.at == 1:
                advice = "set the stage's own keys, which hold from step 1"
                raise Invalid("a phase cannot start at step 1", f"phases.{place}.at", advice)
            if place and phase.at <= self.phases[place - 1].at:
                raise Invalid("the phases must come in the order of their steps", f"phases.{place}.at")
            if phase.at > self.steps:
                message = f"this phase starts at step {phase.at:,}, but the run ends at {self.steps:,}"
                raise Invalid(message, f"phases.{place}.at")
        for key in ("believers", "committed", "lifetime"):
            if getattr(self, key) and not sum(self.agents.values()):
                raise Invalid(
                    f"`{key}` is about learners, and there are none", key, "give the stage `agents`"
                )
        for key in ("believers", "committed"):
            _check_known(key, "candidate", getattr(self, key), [norm.name for norm in self.candidates])
        if self.lifetime and self.lifetime < self.resample_every:
            advice = "learners give way only when they draw their norms: lower `resample_every`"
            raise Invalid(
                f"`lifetime` is under `resample_every`, which is {self.resample_every}", "lifetime", advice
            )

    def _check_time(self) -> None:
        if self.tick is None and "start" in self.model_fields_set:
            raise Invalid(
                "without a `tick`, time is 1, 2, 3", "start", "say how long a step lasts: `tick = 15min`"
            )
        timetable = self.timetable
        if timetable.tick <= 0:
            raise Invalid("a step must last some time", "tick")
        checks.check_years(timetable, Invalid)

    def _check_supplied(self, supplied: Collection[str]) -> None:
        advice = "hand its class to the run from Python: `normdsl.run(scenario, using={NAME: CLASS})`"
        if self.learner in LEARNERS and self.learner in supplied:
            raise Invalid(
                f"`{self.learner}` is a built-in learner", "learner", "give yours another name in `using`"
            )
        if self.learner not in (*LEARNERS, *supplied):
            choices = suggest(
                self.learner, [*LEARNERS, *supplied], f"use `joint` or `published`, or {advice}"
            )
            raise Invalid(f"there is no learner `{self.learner}`", "learner", choices)
        for name in (name for name in self.policies if name not in supplied):
            raise Invalid(f"there is no policy `{name}`", f"policies.{name}", suggest(name, supplied, advice))

    def _check_size(self) -> None:
        learners, norms = sum(self.agents.values()), len(self.norms)
        everyone = sum(count for _, headcount in self.headcounts for count in headcount.values())
        largest, _ = max(self.headcounts, key=lambda group: sum(group[1].values()))
        watched, records = everyone if learners else 0, self.steps // self.record_gap
        limits = (
            *checks.crowd_limits(everyone, self.steps, largest),
            ("agents", "agents x norms", watched * norms, 1_000_000),
            (
                "candidates",
                "agents x norms x norms",
                (watched if self.learner == "published" else 1) * norms**2,
                50_000_000,
            ),
            ("steps", "norms x steps", norms * self.steps, 20_000_000),
            ("record_every", "norms x recorded steps", norms * records, 1_000_000),
            ("record_every", "learners x norms x recorded steps", learners * norms * records, 50_000_000),
        )
        checks.check_size(limits, Invalid)

    def _check_names(self, scope: NormSet) -> None:
        vocabulary = scope.vocabulary
        checks.check_actions(vocabulary, Invalid)
        checks.check_norms(self.norms)
        for key, headcount in self.headcounts:
            if vocabulary.roles and headcount.get(NO_ROLE):
                raise Invalid(
                    f"`{key}` needs a number for each role", key, f"the roles are {listed(vocabulary.roles)}"
                )
            _check_known(key, "role", (role for role in headcount if role != NO_ROLE), vocabulary.roles)
        verbs = [action.verb for action in vocabulary.actions.values()]
        sorts = [name for name, members in vocabulary.sorts.items() if set(members) & set(vocabulary.actions)]
        groups = dict.fromkeys([*sorts, *verbs, *vocabulary.actions])
        _check_known("services", "action", self.services or (), groups)
        changing: dict[str, InductionKeys | Phase] = {
            f"phases.{k}.": phase for k, phase in enumerate(self.phases)
        }
        for place, keys in ({"": self} | changing).items():
            _check_known(f"{place}costs", "action", keys.costs or (), vocabulary.actions)
            _check_known(f"{place}stakes", "norm", keys.stakes or (), scope.known)
            if isinstance(keys.detection, dict):
                _check_known(f"{place}detection", "norm", keys.detection, scope.known)
        for key in ("believers", "committed"):
            for name, shares in getattr(self, key).items():
                _check_known(
                    f"{key}.{name}", "role", shares if isinstance(shares, dict) else (), vocabulary.roles
                )
        _check_known("states", "state", self.states, vocabulary.states)
        checks.check_drawn(scope, self.states, Invalid)
        owned = {state.name for state in scope.world.states} if scope.world else set()
        taken = [
            *_HISTORY_COLUMNS,
            *(_WORLD_COLUMNS if scope.world else ()),
            *(["policy"] if self.policies else []),
        ]
        for state in vocabulary.states.values():
            if fold(state.column) in taken and (state.name in owned or state.name in self.states):
                key = "" if state.name in owned else f"states.{state.name}"
                raise Invalid(
                    f"the game's history has its own column `{state.column}`", key, "rename the state"
                )


def _check_known(key: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            choices = f"choose from {listed(known)}" if known else f"no {kind} is declared"
            raise Invalid(f"there is no {kind} `{name}`", f"{key}.{name}", suggest(name, known, choices))
