"""`millwatch evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import millwatch
import millwatch.report
from millwatch.cli.options import ModelWindow, SeveralData, TrainingOptions, paths_in, with_shared_options
from millwatch.errors import MillwatchError
from millwatch.report.outputs import check_outputs


@with_shared_options
def evaluate(
    data: SeveralData,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="M", help="The method to score. Repeat the option to compare several.  [default: auto]"
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="Score this trained model on DATA, and train nothing."),
    ] = None,
    window: ModelWindow = None,
    folds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The number of folds for cross-validation.  [default: one for each group, or 5 if there are over "
            "10 groups]",
        ),
    ] = None,
    event: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="Also count the caught events and the false alarms of this label, such as iron or unfamiliar.",
        ),
    ] = None,
    changes: Annotated[
        bool, typer.Option(help="Also score after simulated wear, new sensors, noise and a dead sensor.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report with the verdict and plots.")
    ] = None,
    *,
    options: TrainingOptions,
) -> None:
    """Measure how well a model does on unseen recordings.

    By default this cross-validates: it trains on some groups of recordings, such as days, and scores the others. With
    --model, it scores a trained model on new recordings.

    \b
    Examples:
      millwatch evaluate manifest.csv --report score.html
      millwatch evaluate new-week.csv --model crusher.mw --event iron
    """
    if model and (method or folds or options.idle or options.settings):
        raise MillwatchError(
            "A trained model is scored as it is. Leave out --method, --folds, --idle and --set, or --model."
        )
    if report:
        millwatch.report.check_report_name(report)
        check_outputs([report], [*paths_in(data), model, options.idle, *options.inputs])
    trained = millwatch.load_model(model) if model else None
    if trained and window is not None and abs(window - trained.window_s) * trained.rate_hz > 1:
        raise MillwatchError(
            f"{model}: its windows last {trained.window_s:g} s, not {window:g} s. Leave out --window."
        )
    evaluation = millwatch.evaluate(
        data,
        method or "auto",
        window,
        model=trained,
        event=event,
        folds=folds,
        changes=changes,
        **options.keywords(),
    )
    print(json.dumps(evaluation.to_dict(), ensure_ascii=False, indent=2) if as_json else evaluation)
    if report:
        page = millwatch.report.evaluation_report(evaluation, data if len(data) > 1 else data[0])
        page.title += f", with the model {model.name}" if model else ""
        page.write(report)
