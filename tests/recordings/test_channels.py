import pytest

from millwatch import MillwatchError
from millwatch.recordings.channels import Channels


def named(names):
    return (
        Channels(names)
        if isinstance(names, int)
        else Channels(len(names.split(",")), tuple(names.split(",")))
    )


@pytest.mark.parametrize(
    ("model", "file", "picks"),
    [
        ("a,b", "b,a", [1, 0]),
        ("Drive End,mic", "temperature,MIC,drive end ", [2, 1]),
        ("X097_DE_time,X097_FE_time", "X105_FE_time,X105_DE_time", [1, 0]),
        ("Dev1/ai0,Dev1/ai1", "Dev2/ai1,Dev2/ai0", [1, 0]),
        ("g,g", "g,g", [0, 1]),
        ("a,b", 2, [0, 1]),
        (2, "b,a", [0, 1]),
        ("shell", "ai0", [0]),
    ],
)
def test_channels_are_found(model, file, picks):
    assert named(model).find_in(named(file), owner="the model") == picks


@pytest.mark.parametrize(
    ("model", "file"), [("a,b", "a,c"), ("a1,a2", "temp1,temp2"), ("a,b", 3), (2, 1), ("a", "b,c")]
)
def test_doubtful_channels_are_refused(model, file):
    with pytest.raises(MillwatchError, match="but the model has"):
        named(model).find_in(named(file), owner="the model")


def test_channels_that_the_user_chose_go_by_position():
    assert named("a,b").find_in(named("x,y"), owner="the model", chosen=True) == [0, 1]


def factor(unit, wanted):
    return Channels(1, units=(wanted,)).scales_from(Channels(1, units=(unit,)), [0], owner="the model")[0]


@pytest.mark.parametrize(
    ("spellings", "wanted", "size"),
    [
        (
            "m/s/s|m/sec^2|m/s²|m/s**2|m s-2|m·s⁻²|ms^-2|(m/s)/s|M/S2|mps2|meters per second squared",
            "m/s2",
            1,
        ),
        ("g|G|g's|gn|g pk|[g]|g RMS", "m/s^2", 9.80665),
        ("mg|mG|milli-g", "g", 1e-3),
        ("Gal|cm/s2", "mm/s²", 10),
        ("in/s|ips|IN/SEC|inches/second|inch/s", "mm/s", 25.4),
        ("in/s^2|in/sec/sec", "m/s2", 0.0254),
        ("mil|mils", "µm", 25.4),
        ("um|μm|microns", "mm", 1e-3),
        ("Volts|volt|v|VOLTS|Vrms", "mV", 1000),
        ("millivolts|mVolts|MV", "V", 1e-3),
        ("Pascals|pa", "kPa", 1e-3),
        ("Newtons", "kN", 1e-3),
        ("lbf", "N", 4.44822),
        ("µm/m|ue|µε|microstrain", "strain", 1e-6),
        ("|EU", "EU", 1),
    ],
)
def test_every_usual_spelling_of_a_unit_is_converted(caplog, spellings, wanted, size):
    assert [factor(unit, wanted) for unit in spellings.split("|")] == pytest.approx(
        [size] * len(spellings.split("|"))
    )
    assert not caplog.text


@pytest.mark.parametrize("unit", ["V", "mm/s", "Pa", "counts"])
def test_another_kind_of_quantity_is_refused(unit):
    with pytest.raises(MillwatchError, match=f"in {unit}, but the model has acceleration in g"):
        factor(unit, "g")


def test_a_unit_that_cannot_be_converted_gets_a_message(caplog):
    assert factor("kg", "g") == 1 and "'kg', but the model has 'g'" in caplog.text
