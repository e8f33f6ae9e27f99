"""What is known of each window, once the plant's records have been joined to it."""

from dataclasses import replace

from millwatch.errors import MillwatchError
from millwatch.model.file.description import Contents
from millwatch.model.labels import Role, with_role
from millwatch.model.training.dataset import Dataset
from millwatch.model.training.historian.records import Records
from millwatch.model.training.segments import Selection


def with_truth(data: Dataset, chosen: Selection, *, is_test: bool = False) -> Dataset:
    """Give the windows of `data`, which was cut from the `chosen` segments, their values from a historian or crash
    stops.

    Windows without a value are left out. `is_test` says that a trained model is to be scored on the rest.
    """
    records = chosen.records
    if records.main:
        from millwatch.model.training.historian.join import join

        entries = {segment.entry.file: segment.entry for segment in chosen.segments}
        data = join(data, entries, records, chosen.roles, is_test=is_test)
        table = data.table
        if records.states:
            is_noise = table["label"].isin(with_role(chosen.roles, Role.IDLE)) & table["wanted"].all()
            is_wanted = table["wanted"] & (chosen.labels is None or table["label"].isin(chosen.labels))
            data = replace(data, table=table.assign(idle=table["idle"] | is_noise, wanted=is_wanted))
            data = data.take((data.table["idle"] | is_wanted).to_numpy())
        if chosen.states and data.has_levels:
            chosen.states.within(table["level"].dropna())
    unit = data.level_unit if records.level_unit is None else records.level_unit
    return replace(data, level_name=records.level_name or data.level_name, level_unit=unit)


def in_models_terms(data: Dataset, model: Contents, records: Records) -> Dataset:
    """Check that later data is comparable with a trained model's, and give its level the model's name and unit."""
    if records.main:
        data = replace(data, join_notes=model.join_notes.updated(data.join_notes, records))
    name, unit = model.level_name, model.level_unit
    if unit and data.level_unit and unit.casefold() != data.level_unit.casefold():
        raise MillwatchError(
            f"The model gives its level in {unit}, and these levels are in {data.level_unit}. If those are one unit, "
            f'add --level-unit "{unit}".'
        )
    return replace(data, level_name=name, level_unit=unit or data.level_unit)
