"""Tables as CSV in which users' text stays text."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from millwatch.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run: a cell that opens like a formula and is no plain number.
FORMULA = re.compile(r"^(?![+-]\d+\.?\d*$)(?=[=+\-@\t\r])")


def write_table(rows: "pd.DataFrame", path: Path | None) -> None:
    """CSV to a file, atomically, or to standard output."""
    rows = rows.round(8)
    for column in rows.select_dtypes(exclude="number"):
        rows[column] = rows[column].astype(object).str.replace(FORMULA, "'", regex=True)
    text = rows.to_csv(index=False, lineterminator="\n")
    if path is None:
        sys.stdout.write(text)
        return
    with replacing(path) as file:
        # Excel takes a file for UTF-8 only with a byte-order mark, which other programs may trip over.
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))
