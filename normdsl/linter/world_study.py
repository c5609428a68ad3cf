"""What the rules about a world share: its laws for some norms, and the making of a finding that blames its lines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from normdsl.diagnostics import Span
from normdsl.game.setting import Timetable
from normdsl.language import core
from normdsl.language.model import Clock, Norm, Vocabulary
from normdsl.language.world import World
from normdsl.linter.finding import Finding, Witness
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.history import Domain
from normdsl.solver.polarity import polarity
from normdsl.solver.session import Session
from normdsl.solver.world.examples import Example
from normdsl.solver.world.laws import Laws
from normdsl.solver.world.proofs import WorldProver


class Game(NamedTuple):
    """What a stage adds to a world: the roles that have players, and the times of its steps."""

    cast: tuple[str, ...] = ()
    timetable: Timetable | None = None


class WorldStudy:
    """Some norms in a world, all read with one kind of time."""

    def __init__(
        self,
        world: World,
        vocabulary: Vocabulary,
        clock: Clock,
        norms: Sequence[Norm],
        session: Session,
        game: Game,
    ) -> None:
        self.world, self.vocabulary, self.clock, self.game = world, vocabulary, clock, game
        self.norms, self.session = norms, session
        self.laws = self.laws_for(norms)
        lowered = [self.laws.lowered(part) for norm in norms for part in norm.formulas]
        self.prover = WorldProver(self.laws, lowered, session)

    def laws_for(self, norms: Sequence[Norm]) -> Laws:
        """The laws with only the hidden states that some of the norms need."""
        formulas = [part for norm in norms for part in norm.formulas]
        return Laws(self.world, self.vocabulary, self.clock, formulas, self.game.cast)

    def moment(self, step: int) -> str:
        timetable = self.game.timetable
        return f"step {step}" if timetable and timetable.clock is Clock.TIMESTAMPS else f"t = {step}"

    def binds(self, norm: Norm) -> bool:
        """Whether the world could stand in a norm's way: it sets a state of it, or closes an action that can help."""
        violation = breach(norm)
        read, signs = {state.name for state in footprint(violation).states}, polarity(violation).signs
        return any(state.name in read for state in self.world.states) or any(
            (permission.action, True) in signs for permission in self.world.permissions
        )

    def finding(
        self,
        norms: Sequence[Norm],
        code: str,
        message: str,
        lines: Sequence[Span],
        advice: str = "",
        example: Example | None = None,
    ) -> Finding:
        """A finding at the first norm, whose help starts with the lines that cause it."""
        quoted = " and ".join(_quoted(line, norms[0].span) for line in lines)
        cause = (
            f"the cause is {quoted}"
            if lines
            else "in a world, an agent has a step at every tick from the first"
        )
        witness = self._witness(example, norms) if example else None
        help = f"{cause}; {advice}" if advice else cause
        return Finding(code, message, norms[0].span, tuple(norms), help, witness, tuple(lines))

    def _witness(self, example: Example, norms: Sequence[Norm]) -> Witness:
        timetable = self.game.timetable or Timetable(len(example.history.steps))
        domain, witness = Domain(self.vocabulary, timetable.clock), Witness()
        for number, history in enumerate((example.history, *example.others)):
            steps = tuple(replace(step, time=timetable.time(step.time)) for step in history.steps)
            witness += domain.rows(replace(history, steps=steps), f"other{number}" if number else "example")
        formulas = [*map(breach, norms), *(permission.condition for permission in self.world.permissions)]
        read = {state.name for state in joint(map(footprint, formulas)).states}
        read |= {state.name for state in self.world.states}
        role = ["role"] if any(formula.contains([core.Role]) for formula in formulas) else []
        witness.columns = role + [one.column for name, one in self.vocabulary.states.items() if name in read]
        return witness


def _quoted(line: Span, beside: Span) -> str:
    place = f"line {line.line}" if line.source == beside.source else str(line)
    return f"`{' '.join(line.text.split())}` ({place})"
