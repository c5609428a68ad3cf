"""A norm or a claim in plain English."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from normdsl.language import build, core
from normdsl.language.model import Claim, Every, Norm, Vocabulary
from normdsl.language.periodic import conjuncts
from normdsl.language.printer.sugar import chain_of
from normdsl.semantics import time_words, words
from normdsl.semantics.phrases import Phrase, lead
from normdsl.semantics.speaker import Speaker

_OCCASIONS = {
    core.TRUE: "At every step,",
    build.FIRST: "At the first step of a history,",
    build.LAST: "At the last step of a history,",
}


def english(norm: Norm | Claim, vocabulary: Vocabulary) -> str:
    """A sentence a line. Where a line would leave a scope in doubt, its parts are a list under it."""
    parts = statements(norm, vocabulary)
    return "\n".join("\n".join(part.lines()) + ("\n" if part.items else "") for part in parts).rstrip()


def statements(norm: Norm | Claim, vocabulary: Vocabulary) -> list[Phrase]:
    """The same, with the lists kept as lists."""
    if isinstance(norm, Claim):
        parts = [_claim(norm, Speaker.of(norm.ban, vocabulary))]
    else:
        parts = list(_statements(norm, Speaker.of(norm, vocabulary)))
    return [
        Phrase(part.text if part.items or part.text.endswith(",") else f"{part.text}.", "", part.items)
        for part in parts
    ]


def _claim(claim: Claim, speaker: Speaker) -> Phrase:
    some = f", for some {_variables(claim.ban, speaker)}," if claim.ban.variables else ""
    which, modal = ("Some", "must") if claim.possible else ("No", "may")
    opening = f"{which} history that keeps all the norms {modal} have a step at which{some}"
    return lead(opening, speaker.say(claim.ban.condition))


def _variables(norm: Norm, speaker: Speaker) -> str:
    return words.series([speaker.term(variable).text for variable, _ in norm.variables], "and")


def _statements(norm: Norm, speaker: Speaker) -> Iterator[Phrase]:
    yield from _periodic(norm, norm.every, speaker) if norm.every else _rule(norm, speaker)
    subject, where = ("An unmet period", "if it has a step at which") if norm.every else ("A breach", "if")
    defeaters = chain_of(norm).defeaters
    for defeater in defeaters:
        if defeater.requirement:
            yield from _instead(norm, defeater.condition, defeater.requirement, speaker)
        else:
            yield lead(f"{subject} is excused {where}", _as_condition(defeater.condition, speaker))
    if len(defeaters) > 1 and any(defeater.requirement for defeater in defeaters):
        yield Phrase("Where several of these exceptions apply, the last one decides", "")
    if norm.otherwise is not core.FALSE:
        yield lead(f"{subject} counts as repaired {where}", _as_condition(norm.otherwise, speaker))
    if norm.per:
        yield Phrase(f"A history is all the steps with one value of {words.quoted(norm.per)}", "")
    if norm.target:
        yield Phrase(f"The target is {norm.target.share * 100:g}% of {norm.target.of}", "")


def _rule(norm: Norm, speaker: Speaker) -> Iterator[Phrase]:
    duty = _duty(chain_of(norm).requirement, norm, speaker)
    if norm.condition in _OCCASIONS:
        yield lead(_OCCASIONS[norm.condition], duty)
        return
    opening = f"For each {_variables(norm, speaker)}, whenever" if norm.variables else "Whenever"
    condition = lead(opening, _as_condition(norm.condition, speaker))
    if condition.items:
        yield from (condition, lead("then", duty))
    else:
        # Without "then", words that open the duty could be read as closing the condition.
        then = "," in condition.text or duty.text.startswith(("at ", "if ", "for ", "taking "))
        yield lead(f"{condition.text}, then" if then else f"{condition.text},", duty)


def _duty(requirement: core.Node, norm: Norm, speaker: Speaker) -> Phrase:
    said = replace(speaker, given=build.conjuncts(norm.condition)).say(requirement)
    return Phrase(said.must, "", said.items)


def _instead(norm: Norm, condition: core.Node, requirement: core.Node, speaker: Speaker) -> Iterator[Phrase]:
    if norm.every:
        exception = lead("But at a step at which", speaker.say(condition))
        duty = lead("what counts instead is that", speaker.say(requirement))
    else:
        exception = lead("But if", _as_condition(condition, speaker))
        duty = lead("then instead", _duty(requirement, norm, speaker))
    yield from (exception, duty) if exception.items else (lead(f"{exception.text},", duty),)


def _as_condition(formula: core.Node, speaker: Speaker) -> Phrase:
    """One "if" directly after another is hard to follow."""
    phrase = speaker.say(formula)
    return Phrase("this holds:", "", (phrase,)) if phrase.text.startswith("if ") else phrase


def _periodic(norm: Norm, every: Every, speaker: Speaker) -> Iterator[Phrase]:
    yield lead("A spell starts when", _as_condition(every.start, speaker))
    if every.stop is not core.FALSE:
        yield lead("It ends at the next step at which", speaker.say(every.stop))
    fixed, standing, mixed = conjuncts(norm.condition)
    if fixed is not core.TRUE:
        yield lead("It counts only if, at its start,", _as_condition(fixed, speaker))
    period = time_words.length(every.length, norm.clock)
    yield lead(
        f"Each period of {period} from its start must have a step at which",
        speaker.say(chain_of(norm).requirement),
    )
    if standing is not core.TRUE:
        yield lead("A period counts only if, at its own start,", _as_condition(standing, speaker))
    if mixed is not core.TRUE:
        when = "with carried states as at its own start and all else as at the spell's"
        yield lead(f"A period counts only if, {when},", _as_condition(mixed, speaker))
    if every.stop is not core.FALSE:
        yield Phrase("An unmet period is excused if the spell's end cuts it short", "")
