import pandas as pd
import pytest

from millwatch import MillwatchError
from millwatch.recordings import read_data


def listed(folder, levels):
    files = [folder / f"{index}.wav" for index in range(len(levels))]
    for file in files:
        file.touch()
    return pd.DataFrame({"file": files, "level": levels})


@pytest.mark.parametrize(
    "levels", [[11, 335, 25, 48, 58], [11, 3350, 25, 48], [11, 335, 15, 20, 25, 30, 48, 58, 415]]
)
def test_a_level_that_lost_its_decimal_mark_is_named(tmp_path, levels):
    with pytest.raises(MillwatchError, match=r"1\.wav' has the level 335.* If 33\.5 was meant"):
        read_data(listed(tmp_path, levels))


@pytest.mark.parametrize(
    "levels",
    [[0, 100], [0, 28, 29, 30, 31], [0, 1, 2, 50], [1, 10, 100, 1000], [0, 10, 20, 30, 90], [-5, 0, 5, 12]],
)
def test_uneven_levels_are_taken_as_they_are(tmp_path, levels):
    assert [entry.level for entry in read_data(listed(tmp_path, levels))] == levels


@pytest.mark.parametrize(
    "levels", [["998", "1.031", "975"], ["998,5", "1.031", "1.012"], ["1.020,5", "1.031"]]
)
def test_a_point_that_may_separate_thousands_is_asked_about(tmp_path, levels):
    with pytest.raises(MillwatchError, match=r"may mean 1\.031 or 1031"):
        read_data(listed(tmp_path, levels))


def test_a_column_that_only_begins_like_a_known_one_is_a_remark(tmp_path):
    assert len(read_data(listed(tmp_path, [1, 2]).assign(**{"channel 1 rms": 0.5}))) == 2
