"""The command that says how good any model can be."""

import json

import click

from parzen._storage.kinds import Kind
from parzen._storage.outputs import check_outputs
from parzen._tables.cli.console import progress_bar, say
from parzen._tables.cli.flags import GOALS, target_flag
from parzen._tables.cli.labelled import reads_labelled
from parzen._tables.messages import printable
from parzen._tables.read.options import Options


@click.command(
    epilog="\b\nExamples:\n  parzen report example:wine\n"
    "  parzen report table.xlsx --target outcome --goal 0.95 -o report.html\n"
    "  parzen report houses.csv --target price --goal mae=1500 --rival my_prediction\n"
    "  parzen report faults.csv --time date --goal recall=0.8,precision=0.5 --json"
)
@click.argument("data")
@target_flag
@click.option(
    "--goal",
    type=GOALS,
    metavar="GOAL",
    help="The accuracy or R2 you hope for, such as 0.95; or auc=0.9, mae=1500, recall=0.8,precision=0.5.",
)
@click.option("--positive", metavar="CLASS", help="The class to find. [default: the rarest]")
@click.option("--rival", metavar="C", help="The column of your own model's held-out predictions.")
@click.option("--dismiss", metavar="KIND", multiple=True, help="A kind of warning that does not apply.")
@click.option("-o", "--output", metavar="FILE.html", help="Where to write the page.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@reads_labelled
def report(
    data: str,
    goal: dict[str, float] | None,
    positive: str | None,
    rival: str | None,
    dismiss: tuple[str, ...],
    output: str | None,
    as_json: bool,
    seed: int,
    options: Options,
) -> None:
    """How good can any model be on this table, and why."""
    check_outputs([(output, Kind.PAGE)], data)
    from parzen._tables.report.given import read_file

    given = read_file(data, options, rival)
    say(given.table.notes)
    from parzen._tables.report.findings import investigate
    from parzen._tables.report.wording import other_notes, verdict_lines, warning_lines

    with progress_bar() as progress:
        findings = investigate(given, goal or {}, positive, dismiss, seed, progress)
        if output is not None:
            from parzen._tables.report.page import page_of, write_page

            write_page(findings, page_of(findings), output)
    notes = findings.notes if as_json else other_notes(findings)
    say([*notes, *warning_lines(findings), *([f"Wrote {output}."] if output else [])])
    if as_json:
        click.echo(json.dumps(findings.summary(), indent=2, allow_nan=False))
        return
    for line in verdict_lines(findings):
        click.echo(printable(line))
