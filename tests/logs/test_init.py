"""`normdsl init` drafts a file that checks the log it came from."""

import pytest

import normdsl
from normdsl.cli.main import main


@pytest.fixture
def drafted(capsys):
    def draft(path, *flags):
        with pytest.raises(SystemExit) as ended:
            main(["init", str(path), *flags])
        assert not ended.value.code
        text = capsys.readouterr().out
        norms = normdsl.parse(text)
        return text, norms.vocabulary, normdsl.check(norms, normdsl.read_log(path, norms=norms))

    return draft


def test_columns_vocabulary_and_carried_states(saved, drafted):
    text, vocabulary, result = drafted(
        saved(
            "Patient;Seen at;Event;Role;Age;Lactate;org:unit;max;2nd\n"
            "p1;2024-01-01;Check in;Nurse;80;;A;yes;x\n"
            'p1;2024-01-02;"say ""hi""";Chief;;1,5;;no;x\n'
            "p1;2024-01-03;first;Nurse;;2,5;B;no;x\n"
            "p2;2024-01-03;Check in;nurse;60;;;no;x\n"
        )
    )
    assert 'agent = "Patient"  # a guess' in text
    assert list(vocabulary.actions) == ["Check in", "first", 'say "hi"']
    assert list(vocabulary.roles) == ["Nurse", "Chief"]
    assert {state.column: (str(state.type), state.carried) for state in vocabulary.states.values()} == {
        "Age": ("number", True),
        "Lactate": ("number", False),
        "org:unit": ("text", True),
        "max": ("bool", False),
        "2nd": ("text", False),
    }
    assert (result.agents, result.steps) == (2, 4)


def test_flags_go_into_the_block(saved, drafted):
    text, _, result = drafted(
        saved("who,time,action\na,01/02/2024,Go\n"), "--agent", "who", "--date-format", "day-first"
    )
    assert 'date_format = "day-first"' in text
    assert result.steps == 1


def test_a_wide_log(saved, drafted):
    _, vocabulary, _ = drafted(saved("agent,t,Order,Give,dose\na,1,1,0,5\na,2,0,1,6\n"))
    assert (list(vocabulary.actions), list(vocabulary.states)) == (["Order", "Give"], ["dose"])


def test_a_folder(saved, drafted):
    saved("patient,stay,start\np,s1,2024-01-01\n", "stays.csv")
    saved("patient,stay,charttime\np,,2024-01-01\np,s1,\n", "lab results.csv")
    text, vocabulary, result = drafted(saved("code,label\n1,x\n", "items.csv").parent)
    assert 'blank_agent = nearest("patient", 24h)' in text
    assert list(vocabulary.actions) == ["lab results", "stays"]
    assert (result.agents, result.steps) == (1, 2)


def test_an_action_may_be_named_like_the_examples_variable(saved, drafted):
    *_, result = drafted(saved("agent,t,action\n1,1,a\n"))
    assert result.summary["satisfied"].to_list() == [1]


def test_a_heading_may_have_a_line_break(saved, drafted):
    _, vocabulary, result = drafted(
        saved('"patient\nid",t,"Go\nhome","blood\npressure"\np,1,1,120\np,2,0,90\n')
    )
    assert list(vocabulary.actions) == ["Go home"]
    assert vocabulary.states["blood_pressure"].column == "blood pressure"
    assert result.summary["satisfied"].to_list() == [1]
