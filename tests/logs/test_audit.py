"""The bundled hospital audit, against queries that share no code with it."""

from datetime import timedelta

import polars as pl
import pytest

import normdsl

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
T = pl.col("t")


@pytest.fixture(scope="module")
def summary(test_data):
    norms = normdsl.load("std.hospital_audit")
    result = normdsl.check(norms, normdsl.read_log(test_data / "mimic", norms=norms))
    return {row["name"]: row for row in result.summary.to_dicts()}


@pytest.fixture(scope="module")
def events(test_data):
    """All the rows, with `n` counting them in time order, and each stray one given to the nearest stay."""

    def read(name):
        return pl.read_csv(test_data / "mimic" / f"{name}.csv.gz", infer_schema=False)

    def rows(frame, kind, time, **more):
        return frame.select("subject_id", "hadm_id", kind=pl.lit(kind), t=time.str.to_datetime(), **more)

    items = read("d_labitems").filter(label="Creatinine", fluid="Blood")
    cultures = read("microbiologyevents").filter(pl.col("spec_type_desc").str.starts_with("BLOOD CULTURE"))
    doses = read("emar").filter(pl.col("event_txt").is_in(["Administered", "Delayed Administered"]))
    drug = pl.col("drug").str.strip_chars().str.to_lowercase()
    tables = [
        rows(read("admissions"), "admit", pl.col("admittime")),
        rows(cultures, "culture", pl.coalesce("charttime", "chartdate")),
        rows(read("prescriptions"), "order", pl.col("starttime"), drug=drug, route="route"),
        rows(
            read("labevents").join(items, "itemid", "semi", maintain_order="left"),
            "creatinine",
            pl.col("charttime"),
            value=pl.col("valuenum").cast(float),
        ),
        rows(doses, "dose", pl.col("charttime"), due=pl.col("scheduletime").str.to_datetime()),
        rows(read("admissions"), "discharge", pl.col("dischtime"), to="discharge_location"),
    ]
    every = pl.concat(tables, how="diagonal").sort("t", maintain_order=True).with_row_index("n")
    stays = (
        every.drop_nulls("hadm_id").group_by("subject_id", stay="hadm_id").agg(first=T.min(), last=T.max())
    )
    gap = pl.max_horizontal(pl.col("first") - T, T - pl.col("last"), timedelta(0))
    near = every.filter(pl.col("hadm_id").is_null()).join(stays, "subject_id").filter(gap <= DAY)
    nearest = near.group_by("n").agg(pl.col("stay").sort_by(gap, "last", descending=[False, True]).first())
    placed = every.join(nearest, "n", "left").with_columns(stay=pl.coalesce("hadm_id", "stay"))
    return placed.drop_nulls("stay")


def met(occasions, others, condition, by="stay"):
    """For each occasion, whether another row of its group meets the condition. Its columns end in `2`."""
    pairs = occasions.join(others, by, suffix="2").filter(condition)
    return occasions["n"].is_in(pairs["n"].to_list())


def assert_counts(row, kept, excused=None):
    excuses = 0 if excused is None else (excused & ~kept).sum()
    expected = (kept.sum(), (~kept).sum() - excuses, excuses, 0)
    assert (row["satisfied"], row["violated"], row["excused"], row["undecided"]) == expected
    assert row["satisfied"] > 0
    assert row["violated"] > 0


def test_cultures_before_antibiotics(summary, events):
    names = "cillin|^cef|penem|floxacin|m[yi]cin|cycline|^metronidazole|^linezolid"
    firsts = (
        events.filter(pl.col("drug").str.contains(names), route="IV").sort("n").unique("stay", keep="first")
    )
    before = pl.col("t2").is_between(T - DAY, T)
    assert_counts(summary["cultures_before_antibiotics"], met(firsts, events.filter(kind="culture"), before))


def test_creatinine_rise(summary, events):
    results = events.drop_nulls("value")
    rise = (pl.col("value") - pl.col("value2")).round(6) >= 0.3
    earlier = (pl.col("n2") < pl.col("n")) & (pl.col("t2") >= T - 2 * DAY)
    assert_counts(summary["creatinine_stable"], ~met(results, results, rise & earlier))


def test_daily_creatinine(summary, events):
    stays = events.filter(kind="admit").join(events.filter(kind="discharge").select("stay", end="t"), "stay")
    days = (
        stays.select("stay", "end", t=pl.datetime_ranges("t", "end", "24h")).explode("t").with_row_index("n")
    )
    inside = pl.col("t2").is_between(T, T + DAY, "left") & (pl.col("t2") <= pl.col("end"))
    kept = met(days, events.filter(kind="creatinine"), inside)
    assert_counts(summary["daily_creatinine"], kept, days["t"] + DAY > days["end"])


def test_prophylaxis(summary, events):
    orders = events.filter(pl.col("drug").str.contains("^heparin( sodium)?$|^enoxaparin|^warfarin|xaban"))
    admissions, soon = events.filter(kind="admit"), pl.col("t2") <= T + DAY
    short = met(admissions, events.filter(kind="discharge"), soon)
    assert_counts(summary["prophylaxis_in_a_day"], met(admissions, orders, soon), short)


def test_doses_on_time(summary, events):
    doses = events.drop_nulls("due")
    assert_counts(summary["doses_on_time"], (doses["t"] - doses["due"]).abs() <= HOUR)


def test_readmission_is_counted_by_patient(summary, events):
    again = pl.col("t2").is_between(T, T + 30 * DAY) & (pl.col("stay") != pl.col("stay2"))
    alive = events.filter(pl.col("to").ne_missing("DIED"), kind="discharge")
    readmitted = met(alive, events.filter(kind="admit"), again, by="subject_id")
    assert_counts(summary["no_readmission"], ~readmitted)
    assert (len(alive), readmitted.sum()) == (260, 53)


def test_only_readmission_needs_the_column_of_deaths(test_data, summary):
    files = (test_data / "mimic").glob("*.csv.gz")
    tables = {file.name.split(".")[0]: pl.read_csv(file, infer_schema=False) for file in files}
    tables["admissions"] = tables["admissions"].drop("hospital_expire_flag")
    norms = normdsl.load("std.hospital_audit")
    with pytest.raises(normdsl.InputError, match="has no column `hospital_expire_flag`"):
        normdsl.read_log(tables, norms=norms)
    others = norms.select("stay_norms")
    result = normdsl.check(others, normdsl.read_log(tables, norms=others))
    assert result.summary["violated"].to_list() == [row["violated"] for row in summary.values()][:5]
