"""The command line: arguments and printing only.

Commands import what they need when they run, so that ``--help`` answers at once.
"""

import json
from dataclasses import asdict
from typing import Any

import click

from . import __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ValueError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Non-parametric density estimation and classification."""


@main.command(
    epilog="\b\nExamples:\n  parzen evaluate example:digits\n"
    "  parzen evaluate train.csv --target species --test test.csv --json"
)
@click.argument("data")
@click.option(
    "--target", metavar="C", help="The label column: a name, or a position from 0. [default: the last]"
)
@click.option("--test", metavar="FILE", help="Score on this table. [default: on a quarter of DATA]")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Chooses the held-out rows."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def evaluate(data: str, target: str | None, test: str | None, seed: int, as_json: bool) -> None:
    """Tune k-NN, Parzen and PNN classifiers, and score them on held-out rows.

    DATA is a CSV file of numbers and a label column, - for standard input, or example:NAME for
    breast_cancer, digits, iris or wine.
    """
    from ._analysis.evaluate import evaluate, hold_out
    from ._tables import aligned, read_table

    table = read_table(data, target)
    click.echo(
        f"Read {len(table.X):,} rows of {len(table.features)} features, "
        f"with {'a' if table.has_header else 'no'} header. "
        f"The target is column {table.target}, with {len(set(table.labels))} classes.",
        err=True,
    )
    if test is None:
        held = hold_out(table.labels, seed)
        result = evaluate(table.X[~held], table.labels[~held], table.X[held], table.labels[held])
    else:
        other = read_table(test, target, like=table)
        result = evaluate(table.X, table.labels, aligned(other, table), other.labels)
        if unseen := sorted(set(other.labels.tolist()) - set(table.labels.tolist())):
            click.echo(
                f"The test labels {unseen} are not in the training table; they count as errors.", err=True
            )
    if as_json:
        click.echo(json.dumps(asdict(result), indent=2))
        return
    click.echo(
        f"Tuned on {result.train_rows:,} rows, scored on {result.test_rows:,}. Scaling: {result.scaling}.\n"
    )
    click.echo("method  accuracy  log-loss  setting")
    for name, score in result.methods.items():
        setting = ", ".join(
            f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in score.setting.items()
        )
        click.echo(f"{name:6}  {score.accuracy:8.2%}  {score.log_loss:8.4f}  {setting}")
