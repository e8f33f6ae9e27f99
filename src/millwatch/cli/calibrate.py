"""`millwatch calibrate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import ClockOptions, ModelArgument, decimal, with_shared_options
from millwatch.errors import MillwatchError
from millwatch.report.outputs import check_outputs


@with_shared_options
def calibrate(
    model: ModelArgument,
    normal: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Recordings of normal running that the model was not trained on."
        ),
    ],
    event: Annotated[
        str,
        typer.Option(
            metavar="LABEL", help="The label whose events raise the alarm, such as iron or unfamiliar."
        ),
    ],
    false_alarms: Annotated[
        float, typer.Option(parser=decimal, metavar="N", help="How many false alarms you accept in a shift.")
    ] = 1.0,
    shift_hours: Annotated[
        float, typer.Option(parser=decimal, metavar="H", help="The length of a shift, in hours.")
    ] = 8.0,
    silence: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            help="Allow the new threshold to silence this many alarms in INPUT. First check that they are "
            "false.",
        ),
    ] = 0,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="MODEL",
            help="Write the new model to this file.  [default: replace MODEL]",
        ),
    ] = None,
    *,
    options: ClockOptions,
) -> None:
    """Set an alarm's threshold for a rate of false alarms.

    The threshold is stored in the model, and predict, evaluate and monitor all use it. To promise one false alarm a
    shift takes at least three shifts of recordings. To correct a mill's level, use recalibrate instead.

    \b
    Example:
      millwatch calibrate crusher.mw last-week --event iron --false-alarms 1
    """
    check_outputs([output or model], normal)
    calibration = millwatch.calibrate(
        millwatch.load_model(model),
        normal,
        event,
        false_alarms,
        shift_h=shift_hours,
        **options.keywords(),
    )
    print(calibration, flush=True)
    if (n_silenced := len(calibration.silenced)) > silence:
        raise MillwatchError(
            "Nothing is written, because the new threshold would silence those alarms, and some may be real. "
            f"List them with `predict --event {calibration.rule.target}`, and listen to them. If every one is "
            f"false, add --silence {n_silenced}."
        )
    calibration.model.save(output or model)
    print(f"Wrote {output or model}.", file=sys.stderr)
