from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real recordings are not beside the checkout")
    return folder
