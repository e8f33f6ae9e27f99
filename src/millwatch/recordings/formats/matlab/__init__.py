"""MATLAB files. Version 7.3 is HDF5, and is read in blocks; the older ones are loaded whole."""

from pathlib import Path

from scipy.io.matlab import loadmat, matfile_version

from millwatch.errors import MillwatchError
from millwatch.extras import require
from millwatch.recordings.formats.arrays import as_node, tables_in
from millwatch.recordings.formats.isolation import isolated
from millwatch.recordings.formats.matlab.elements import checked_parts
from millwatch.recordings.table import Table


def tables(path: Path) -> list[Table]:
    with path.open("rb") as file:
        version = matfile_version(file)[0]
        file.seek(116)
        # Objects are stored apart from the variables, and the header says where.
        has_objects = version == 1 and bool(file.read(8).strip(b" \0"))
    if version == 2:
        from millwatch.recordings.formats import hdf5

        return hdf5.tables(path) + (_objects(path)[0] if isolated(hdf5.has_matlab_objects, path) else [])
    found, names = _objects(path) if has_objects else ([], None)
    return (_arrays(path, names, version) if names != [] else []) + found


def _arrays(path: Path, names: list[str] | None, version: int) -> list[Table]:
    variables: dict[str, object] = {}
    with path.open("rb") as file:
        for part in checked_parts(file) if version else [file]:
            variables |= loadmat(part, simplify_cells=True, variable_names=names)
    for name, value in variables.items():
        if isinstance(value, str) and value.startswith("Read error: "):  # SciPy only warns of it.
            raise MillwatchError(f"its variable '{name}' is damaged ({value}). Save the file again.")
    return tables_in(as_node({name: value for name, value in variables.items() if not name.startswith("__")}))


def _objects(path: Path) -> tuple[list[Table], list[str] | None]:
    """The file's tables and timetables, and the names of its other variables if they are known."""
    try:
        require("reading a MATLAB table or another object", "formats", "matio")
        return isolated(_read_objects, path)
    except MillwatchError as error:
        return [Table.refused("objects", str(error))], None


def _read_objects(path: Path) -> tuple[list[Table], list[str]]:
    """Only the second process imports mat-io, which can crash on a damaged file."""
    from millwatch.recordings.formats.matlab import objects

    return objects.tables(path)
