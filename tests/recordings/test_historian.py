"""Exports as historians and spreadsheets write them, and a tag's value between its samples."""

from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from millwatch import MillwatchError
from millwatch.recordings.historian.export import Export
from millwatch.recordings.historian.summary import tag_table
from millwatch.recordings.historian.tag import Tag

BERLIN = ZoneInfo("Europe/Berlin")
# Summer time ends at 01:00 UTC on 31 October.
TIMES = pd.date_range("2021-10-30 20:00", "2021-11-01 03:00", freq="10min", tz=UTC)
SECONDS = TIMES.as_unit("s").asi8.astype(float)
LOCAL = TIMES.tz_convert(BERLIN).tz_localize(None)
FILL = np.round(1030 + 10 * np.sin(np.arange(len(TIMES)) / 9), 2)
ISO = "%Y-%m-%d %H:%M:%S"


def wide(spelling=ISO, times=LOCAL):
    return pd.DataFrame({"Timestamp": times.strftime(spelling), "Fill [t]": FILL, "Power": 2 * FILL})


def long():
    table = (
        wide().rename(columns={"Fill [t]": "Fill"}).melt("Timestamp", var_name="TagName", value_name="Value")
    )
    return table.assign(Units=np.where(table["TagName"] == "Fill", "t", "kW"), Quality="Good")


def csv(table, **options):
    return table.to_csv(index=False, **options)


def tag_in(source, name="fill", zone=BERLIN, order=None):
    series = Export.read(source, order).series(name)
    return series.tag(series.date_order(SECONDS), zone)


def written(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "export.csv").write_text(text, encoding)
    return path


EXPORTS = {
    "plain": lambda: csv(wide()),
    "PI's dates": lambda: csv(wide("%d-%b-%y %H:%M:%S")).upper(),
    "German": lambda: csv(wide("%d.%m.%Y %H:%M"), sep=";", decimal=","),
    "American": lambda: csv(wide("%m/%d/%Y %I:%M:%S %p"), sep="\t"),
    "two-digit years": lambda: csv(wide("%d/%m/%y %H:%M"), sep="|"),
    "quoted, with thousands": lambda: csv(
        wide().assign(**{"Fill [t]": [f"{x:,.2f}" for x in FILL]}), quoting=1
    ),
    "German thousands": lambda: csv(wide(), sep=";", decimal=",").replace(";10", ";1.0"),
    "Excel's numbers": lambda: csv(
        wide().assign(Timestamp=(LOCAL - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D"))
    ),
    "offsets": lambda: csv(wide().assign(Timestamp=[x.isoformat() for x in TIMES.tz_convert(BERLIN)])),
    "zones' letters": lambda: csv(wide(f"{ISO} %Z", TIMES.tz_convert(BERLIN))),
    "UTC in the header": lambda: csv(wide(times=TIMES).rename(columns={"Timestamp": "Time (UTC)"})),
    "Unix time": lambda: csv(wide().assign(Timestamp=(1000 * SECONDS).astype(int))),
    "midnight as a date": lambda: csv(wide("%d/%m/%Y %H:%M")).replace(" 00:00", ""),
    "date and time apart": lambda: (
        csv(wide("%d.%m.%Y;%H:%M:%S"), sep=";").replace('"', "").replace("Timestamp", "Date;Time")
    ),
    "newest first": lambda: csv(wide()[::-1]),
    "an index": lambda: wide().to_csv(),
    "title, gaps and footer": lambda: (
        "Mill 1 export\nStart,2021-10-30 22:00\nEnd,2021-11-01 04:00\n\n"
        + csv(wide()).replace("\n", "\r\n\r\n,,\r\n", 7)
        + "\n187 rows exported\n"
    ),
    "a row of units": lambda: csv(wide()).replace("Fill [t],Power\n", "Fill,Power\n,t,kW\n"),
    "descriptions": lambda: csv(wide()).replace(
        "Fill [t],Power\n", "WT1,JT1\nDescription,Fill,Power\nUnits,t,kW\n"
    ),
    "a server's name": lambda: csv(wide()).replace("Fill [t]", r"\\PI01\Fill.PV [t]"),
    "a time beside each tag": lambda: (
        "Power,,Fill [t],\nTime,Value,Time,Value\n"
        + csv(
            wide()[["Timestamp", "Power"]][::2]
            .reset_index(drop=True)
            .add_suffix("_")
            .join(wide().iloc[:, :2], how="outer"),
            header=False,
        )
    ),
    "long": lambda: csv(long()),
    "long, by time": lambda: csv(long().iloc[np.arange(2 * len(FILL)).reshape(2, -1).T.ravel()]),
    "long, tag first": lambda: csv(long()[["TagName", "Timestamp", "Value", "Units"]], sep=";").lower(),
    "long, no header": lambda: csv(long()[["TagName", "Timestamp", "Value"]], header=False).replace(
        "Fill", "Fill (t)"
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_same_however_it_is_written(tmp_path, name):
    tag = tag_in(written(tmp_path, EXPORTS[name]()))
    np.testing.assert_allclose(tag.at(SECONDS), FILL, atol=1e-3)
    np.testing.assert_allclose(tag.at(SECONDS[:-1] + 300), (FILL[1:] + FILL[:-1]) / 2, atol=1e-3)
    assert tag.unit.lower() == "t"


def test_workbooks_frames_and_several_files_give_the_same(tmp_path):
    table = wide().assign(Timestamp=LOCAL)
    with pd.ExcelWriter(book := tmp_path / "export.xlsx", engine="openpyxl") as writer:
        pd.DataFrame({"Notes": ["From the control room"]}).to_excel(writer, sheet_name="About", index=False)
        table.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    utf16 = written(tmp_path, csv(wide(), sep="\t"), "utf-16")
    for source in book, utf16, table, table.set_index("Timestamp"), [table[100:], table[:110]]:
        np.testing.assert_allclose(tag_in(source).at(SECONDS), FILL)


def test_words_fillers_and_bad_quality_are_missing_and_never_bridged():
    table = long()[: len(FILL)].astype({"Value": object})
    table.loc[[10, 20, 50, 60], "Value"] = "Bad Input", "Something new", -9999, 3e38
    table.loc[70, "Quality"] = "Uncertain"
    tag = tag_in(table)
    assert np.flatnonzero(np.isnan(tag.at(SECONDS))).tolist() == [10, 20, 50, 60, 70]
    assert np.flatnonzero(np.isnan(tag.at(SECONDS[:-1] + 300))).tolist() == [
        9,
        10,
        19,
        20,
        49,
        50,
        59,
        60,
        69,
        70,
    ]


@pytest.mark.parametrize("outage", ["no rows", "empty cells", "the last value"])
def test_nothing_is_made_up_across_an_outage(outage):
    table, gone = wide(), np.arange(100, 115)
    table.loc[gone, "Fill [t]"] = FILL[99] if outage == "the last value" else np.nan
    values = tag_in(table.drop(gone) if outage == "no rows" else table).at(SECONDS + 100)
    assert np.flatnonzero(np.isnan(values)).tolist() == [*range(99, 115), len(FILL) - 1]


def test_compression_is_told_from_an_outage():
    rng = np.random.default_rng(0)
    steps_s, changes = rng.uniform(20, 200, 600), rng.normal(0, 1, 600)
    steady, outage = [100, 200, 300, 400], 500
    steps_s[[*steady, outage]], changes[steady], changes[outage] = 7200, 0.01, 5
    times_s = np.cumsum(steps_s)
    values = Tag.of("fill", "", times_s, np.cumsum(changes)).at(times_s[1:] - steps_s[1:] / 2)
    assert (np.flatnonzero(np.isnan(values)) + 1).tolist() == [outage]
    assert not np.isnan(Tag.of("", "", times_s, changes, longest_gap_s=8000).at(times_s[1:] - 10)).any()


@pytest.mark.parametrize(("table", "zone"), [(wide().sort_values("Timestamp"), BERLIN), (wide(), None)])
def test_a_repeated_hour_that_cannot_be_placed_has_no_value(table, zone):
    values = tag_in(table, zone=zone).at(SECONDS if zone else LOCAL.as_unit("s").asi8.astype(float))
    is_repeated = (LOCAL.day == 31) & (LOCAL.hour == 2)
    assert np.isnan(values[is_repeated]).all()
    np.testing.assert_allclose(values[~is_repeated], FILL[~is_repeated])


def test_states_hold_until_they_change_but_not_through_an_outage():
    states = pd.Series(None, range(len(FILL)), object)
    states[[0, 50, 60, 150]] = "Running", "STOPPED", "running", "Running"
    tag = tag_in(wide().assign(State=states).drop(range(100, 130)), "state")
    assert tag.states == ("Running", "STOPPED")
    np.testing.assert_array_equal(
        tag.at(SECONDS[[49, 55, 99, 110, 140, 180]] - 100), [0, 1, 0, np.nan, np.nan, 0]
    )
    assert np.isnan(tag.over(SECONDS[[50]] - 2, SECONDS[[50]] + 2)).all()


def test_a_day_and_month_that_can_be_swapped_go_by_the_recordings_or_get_a_question(tmp_path):
    path = written(tmp_path, "time,fill\n01/11/2021 01:00,1\n01/11/2021 02:00,2.5\n")
    assert tag_in(path).at(SECONDS[[-19]]) == 1
    with pytest.raises(MillwatchError, match=r"1 November 2021 \(--date-order dmy\) or 11 January"):
        Export.read(path).series(None).date_order(np.zeros(1))
    assert pd.Timestamp(tag_in(path, order="mdy").times_s[0], unit="s").month == 1


SWAPPED = csv(wide("%d/%m/%Y %H:%M")).replace("01/11/2021", "2021-01-11")
MISTAKES = {
    r"no tag 'fill'. Its tags are Load and Power\.": lambda: csv(wide()).replace("Fill", "Load"),
    "no column of dates and times": lambda: "a,b\n1,2\n3,4\n",
    "no time of day": lambda: csv(wide("%Y-%m-%d")),
    "decimal commas": lambda: csv(wide()).replace(".", ","),
    "may mean 1.030 or 1030": lambda: csv(wide()[["Timestamp"]].assign(Fill=[f"{x:,.0f}" for x in FILL])),
    "two columns named Fill": lambda: csv(wide()).replace("Power", "Fill"),
    r"only Shutdown \(187\)": lambda: csv(wide().assign(**{"Fill [t]": "Shutdown"})),
    "come twice": lambda: csv(long()[["Timestamp", "Value"]]).replace("Value", "Fill"),
    "AM and PM": lambda: csv(wide("%Y-%m-%d %I:%M")),
    "may have swapped": lambda: SWAPPED,
    "cannot be read, such as 'week": lambda: csv(wide()).replace("2021-11-01", "week 44"),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_what_cannot_be_read_one_way_gets_its_cause(tmp_path, cause):
    with pytest.raises(MillwatchError, match=f"export.csv: .*{cause}"):
        tag_in(written(tmp_path, MISTAKES[cause]()))


def with_columns(tmp_path, **columns):
    table = pd.DataFrame({"Time": LOCAL[:3].strftime("%d.%m.%Y %H:%M"), **columns})
    return written(tmp_path, csv(table, sep=";"))


@pytest.mark.parametrize(
    ("cells", "others", "expected"),
    [
        (["998", "1.040", "1.160"], ["36,63", "Bad", "37"], [998, 1040, 1160]),
        (["0", "3.024", "3.100"], ["36,63", "36,5", "37"], [0, 3024, 3100]),
        (["0", "3,024", "3,100"], ["36.63", "36.5", "37"], [0, 3024, 3100]),
        (["0", "3.024", "3.100"], ["36.63", "36.5", "37"], [0, 3.024, 3.1]),
        (["0", "3.024", "3.1"], ["36,63", "36,5", "37"], [0, 3.024, 3.1]),
        (["31,500", "32,125", "33,000"], ["1", "1", "0"], [31.5, 32.125, 33]),
    ],
)
def test_the_other_tags_show_whether_a_mark_separates_thousands(tmp_path, cells, others, expected):
    assert tag_in(with_columns(tmp_path, Fill=cells, Other=others)).values.tolist() == expected


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_separate_thousands_is_asked_about(tmp_path, mark):
    with pytest.raises(MillwatchError, match=r"may mean 1\.040 or 1040"):
        tag_in(with_columns(tmp_path, Fill=["998", f"1{mark}040", "975"]))


def test_files_of_one_tag_must_have_one_unit():
    with pytest.raises(MillwatchError, match="in t and %"):
        tag_in([wide()[:50], wide()[50:].rename(columns={"Fill [t]": "Fill [%]"})])


def test_the_tags_of_an_export_are_listed_but_a_recording_has_none(tmp_path):
    path = with_columns(tmp_path, Fill=["36,5", "Bad", "38"], State=["On", "Off", "On"])
    assert tag_table(path, None)[1:] == [
        ["Fill", "-", "2021-10-30 22:00", "2021-10-30 22:20", "36.5 to 38", "Bad (1)"],
        ["State", "-", "2021-10-30 22:00", "2021-10-30 22:20", "Off and On", "none"],
    ]
    fast = pd.date_range("2021-10-30", periods=len(FILL), freq="1ms")
    assert tag_table(written(tmp_path, csv(wide(f"{ISO}.%f", fast))), None) is None
