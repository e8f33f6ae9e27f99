from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real recordings are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def mill_data(tmp_path_factory):
    """The manifest of a small simulated campaign: three runs of 4 s in each load state."""
    from millwatch import simulate

    return simulate.write_mill(tmp_path_factory.mktemp("mill"), runs=3, duration_s=4)


@pytest.fixture(scope="session")
def mill_model(mill_data):
    import millwatch

    return millwatch.train(mill_data)


@pytest.fixture(scope="session")
def crusher_data(tmp_path_factory):
    """The manifest of three simulated runs of clips; `continuous.csv` lies beside it."""
    from millwatch import simulate

    return simulate.write_crusher(tmp_path_factory.mktemp("crusher"), runs=3, continuous_s=150)


@pytest.fixture(scope="session")
def crusher_model(crusher_data):
    import millwatch

    return millwatch.train(crusher_data)
