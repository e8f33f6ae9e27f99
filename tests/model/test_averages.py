"""Rows for spans of clock time, against pandas."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import made_up
import numpy as np
import pandas as pd
import pytest

from millwatch import MillwatchError
from millwatch.model.averages import Averages
from millwatch.report.tables import write_table

BERLIN = ZoneInfo("Europe/Berlin")
STARTS = pd.date_range("2021-10-30 21:50", periods=80, freq="7min", tz="UTC").tz_convert(BERLIN)


def recording(start, seed=0):
    rng = np.random.default_rng(seed)
    p, levels = rng.dirichlet([1, 1], 200), rng.normal(30, 5, (200, 1)) + np.array([0, -2, 2])
    novelty = rng.uniform(0, 1.2 if seed else 99, 200)
    readings = made_up.readings(("a", "b"), np.arange(200.0), novelty, p, p.argmax(axis=1), levels)
    readings = replace(readings, failed=np.full((200, 1), seed == 50))
    readings.withdraw(np.arange(3), "flat")
    readings.set_clock(start)
    return f"{seed}.wav", readings


@pytest.mark.parametrize(("span", "span_s"), [("1min", 60), ("1h", 3600), ("1D", 86_400)])
def test_only_trusted_windows_are_averaged_over_spans_of_the_local_clock(span, span_s):
    named = [recording(start.to_pydatetime(), seed) for seed, start in enumerate(STARTS)]
    table = pd.DataFrame(Averages(span_s, 1, None, BERLIN).add_all(named[::-1]).columns())
    rows = pd.concat(readings.to_frame(name) for name, readings in named)
    rows.index = pd.to_datetime(rows["time"], utc=True).dt.tz_convert(BERLIN)
    is_trusted = rows["status"].isin(["ok", "degraded"])
    columns = ["p_a", "level", "level_high", "novelty"]
    expected = rows[columns].where(is_trusted).assign(trusted_share=is_trusted).resample(span).mean()
    expected = expected.dropna(subset="trusted_share")
    assert table["time"].tolist() == [time.isoformat() for time in expected.index]
    np.testing.assert_allclose(table[list(expected)], expected)
    assert (table["status"].isin(["ok", "degraded"]) == (table["trusted_share"] >= 0.5)).all()
    reasons = rows["reason"].resample(span).agg(lambda each: set(each.mode()))[expected.index]
    for row, commonest in zip(table.itertuples(), reasons, strict=True):
        assert row.reason in commonest if commonest and row.status != "ok" else pd.isna(row.reason)
    assert table["reason"].notna().any()
    assert "degraded" in set(table["status"]) and table["n_windows"].sum() == len(rows)


def test_recordings_that_cannot_be_put_on_one_clock_are_named():
    with pytest.raises(MillwatchError, match=r"0\.wav: it has no start time"):
        Averages(60, 1, None, None).add_all([recording(None)]).columns()
    with pytest.raises(MillwatchError, match=r"1\.wav: its time states no zone"):
        named = [recording(STARTS[0].to_pydatetime()), recording(datetime(2021, 10, 30), 1)]
        Averages(60, 1, None, None).add_all(named).columns()


def test_a_workbook_holds_numbers_as_numbers_and_text_as_text(tmp_path):
    table = pd.DataFrame(
        {"file": ["=1+1", "{=A1}", "http://a", "007"], "level": [1.5, np.nan, 2, 3], "n": range(4)}
    )
    write_table(table, tmp_path / "rows.xlsx")
    pd.testing.assert_frame_equal(
        pd.read_excel(tmp_path / "rows.xlsx", dtype={"file": "str"}, engine="openpyxl"), table
    )
