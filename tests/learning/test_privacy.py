"""What `learn` writes is made to be sent on, so it names no agent."""

import polars as pl
import pytest

import normdsl
from support.command import normdsl_command
from support.learning import cases, fines, formulas

AGENT = pl.col("agent")


def test_no_output_names_an_agent(make_clinic, tmp_path):
    odd = AGENT.is_in([0, 1])
    log = make_clinic(agents=8, steps=500).select(
        "t",
        "Order",
        "Scan",
        agent=pl.format("secret{}", AGENT),
        surname=pl.format("Secretson{}", AGENT),
        partner=pl.format("secret{}", (AGENT + pl.col("t") // 7) % 8),
        Sign=pl.when(odd & (pl.col("t") % 5 == 0)).then(True).otherwise(pl.col("Teach") & ~pl.col("Wash")),
        Call=(AGENT + pl.col("t") // 7) % 8 == 3,
    )
    log.write_csv(tmp_path / "log.csv")
    (tmp_path / "s.scenario").write_text("""
        action Does({Order, Scan})
        norm at_once { forall a (Does(a, Order) -> later[0, 1] Does(a, Scan)) }
        scenario "s" { learn { log = "log.csv"  against = [at_once] } }
    """)
    result = normdsl.run(tmp_path / "s.scenario", tmp_path / "out", jobs=1)
    assert "Scan follows Order within 3 steps" in result.table("learn.norms")["title"].to_list()
    done = normdsl_command("learn", tmp_path / "log.csv", "--report", tmp_path / "out" / "learn.html")
    assert "secret" not in (done.out + done.err).lower()
    for file in filter(lambda file: file.is_file(), (tmp_path / "out").rglob("*")):
        text = (
            pl.read_parquet(file).write_json()
            if file.suffix == ".parquet"
            else file.read_bytes().decode("latin-1")
        )
        assert "secret" not in text.lower(), file


def test_notes_name_no_action_that_only_one_agent_has():
    log = cases(fines, 200, timed=True)
    rare = pl.Series(["Ring Mrs Secretson", "Appeal", "Appeal"])
    extra = log.filter(action="Fine").head(3).with_columns(pl.col("time").dt.truncate("1d"), action=rare)
    messages = [note.message for note in normdsl.learn(pl.concat([log, extra])).notes]
    assert any(message.endswith("`Appeal` and 1 action that only one agent has") for message in messages)
    assert "Secretson" not in str(messages)


@pytest.mark.parametrize(("values", "learnt"), [(("101", "102"), False), (("north", "south"), True)])
def test_a_column_of_digits_that_is_named_like_an_id_is_left_out(make_clinic, tmp_path, values, learnt):
    ward = pl.when(pl.col("fever") > 39).then(pl.lit(values[0])).otherwise(pl.lit(values[1]))
    log = make_clinic().select("agent", "t", "Discharge", ward_id=ward)
    guide = normdsl.parse("""
        log { table "steps" { } }
        action Does({Discharge})
        state ward_id: text
        norm any { forall a (Does(a, Discharge)) }
    """)
    result = normdsl.learn({"steps": log}, against=guide)
    assert any("ward_id" in formula for formula in formulas(result)) is learnt
    assert any("for identifiers" in note.message for note in result.notes) is not learnt
