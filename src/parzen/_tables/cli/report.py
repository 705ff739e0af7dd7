"""The command that says how good any model can be."""

import json

import click

from parzen._storage.kinds import Kind
from parzen._storage.outputs import check_outputs
from parzen._tables.cli.console import printable, progress_bar, say
from parzen._tables.cli.flags import Goals, target_flag
from parzen._tables.cli.labelled import reads_labelled
from parzen._tables.read.options import Options


@click.command(
    epilog="\b\nExamples:\n  parzen report example:wine -o wine.html\n"
    "  parzen report table.xlsx --target outcome --goal 0.95 -o report.html\n"
    "  parzen report faults.csv --time date --goal recall=0.8,precision=0.5 --json"
)
@click.argument("data")
@target_flag
@click.option(
    "--goal",
    type=Goals(),
    metavar="GOAL",
    help="The accuracy or R2 you hope for, such as 0.95; or auc=0.9, or recall=0.8,precision=0.5.",
)
@click.option("--positive", metavar="CLASS", help="The class to find. [default: the rarest]")
@click.option("-o", "--output", metavar="FILE.html", help="Where to write the page.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@reads_labelled
def report(
    data: str,
    goal: dict[str, float] | None,
    positive: str | None,
    output: str | None,
    as_json: bool,
    seed: int,
    options: Options,
) -> None:
    """How good can any model be on this table, and why."""
    if output is None and not as_json:
        raise click.UsageError("Missing option '-o' / '--output', or '--json'.")
    check_outputs([(output, Kind.PAGE)], data)
    from parzen._tables.columns.table import load_table

    table = load_table(data, options, labelled=True)
    say(table.notes)
    from parzen._tables.report.findings import investigate
    from parzen._tables.report.wording import conclusions, headline, warning_lines

    with progress_bar() as progress:
        findings = investigate(table, goal or {}, positive, seed, progress)
        if output is not None:
            from parzen._tables.report.page import write_page

            write_page(findings, data, output, options)
    say([*findings.result.notes, *warning_lines(findings), *([f"Wrote {output}."] if output else [])])
    if as_json:
        click.echo(json.dumps(findings.summary(), indent=2, allow_nan=False))
        return
    click.echo(printable(headline(findings)))
    for lead, reason in conclusions(findings):
        click.echo(printable(f"{lead} {reason}"))
