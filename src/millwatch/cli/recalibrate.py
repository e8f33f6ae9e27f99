"""`millwatch recalibrate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import millwatch
from millwatch.cli.options import ModelArgument, TruthOptions, decimal, with_shared_options
from millwatch.report.outputs import check_outputs


@with_shared_options
def recalibrate(
    model: ModelArgument,
    recordings: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="About a minute of running at a known level, a manifest with levels, or some days of "
            "recordings with --historian.",
        ),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    level: Annotated[
        float | None,
        typer.Option(
            parser=decimal,
            metavar="X",
            help="The true level during INPUT, as measured at a crash stop.",
        ),
    ] = None,
    *,
    options: TruthOptions,
) -> None:
    """Correct a mill's model from a known level.

    Use it after wear, a reline or new sensors, or to move a model to an identical mill. To set an alarm's threshold,
    use calibrate instead.

    \b
    Example:
      millwatch recalibrate mill.mw before-stop.wav --level 33 -o corrected.mw
    """
    from millwatch.model.overview import describe_recalibration

    check_outputs([output], [*recordings, *options.inputs])
    corrected = millwatch.recalibrate(model, recordings, level, **options.keywords())
    entry = corrected.recalibrations[-1]
    if entry.doubts and output.exists() and output.samefile(model):
        raise millwatch.MillwatchError(
            "Nothing is written, since a doubtful correction must not replace the model. Give -o another name."
        )
    corrected.save(output)
    print(describe_recalibration(corrected, entry))
    print(f"Wrote {output}.", file=sys.stderr)
