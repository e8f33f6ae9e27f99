"""MATLAB files. Version 7.3 is HDF5, and is read in blocks; the older ones are loaded whole."""

from pathlib import Path

from scipy.io.matlab import loadmat, matfile_version

from millwatch.errors import MillwatchError
from millwatch.recordings.formats.arrays import as_node, tables_in
from millwatch.recordings.table import Table


def tables(path: Path) -> list[Table]:
    with path.open("rb") as file:
        if matfile_version(file)[0] == 2:
            from millwatch.recordings.formats import hdf5

            return hdf5.tables(path)
        variables = loadmat(file, simplify_cells=True)
    for name, value in variables.items():
        if isinstance(value, str) and value.startswith("Read error: "):  # SciPy only warns of it.
            raise MillwatchError(f"its variable '{name}' is damaged ({value}).")
    found = tables_in(
        as_node({name: value for name, value in variables.items() if not name.startswith("__")})
    )
    if not found and "__function_workspace__" in variables:
        raise MillwatchError("it holds a table or another object that only MATLAB reads. Save plain arrays.")
    return found
