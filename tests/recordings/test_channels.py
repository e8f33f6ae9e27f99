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
