"""The command that applies a saved model."""

import click

from parzen._storage.kinds import Kind
from parzen._storage.outputs import check_outputs
from parzen._tables.cli.console import progress_bar, say
from parzen._tables.cli.flags import FILE_FLAGS, reads_tables, results_flag
from parzen._tables.cli.preflight import NO_CLUSTER, use_scheduler
from parzen._tables.read.options import Options


@click.command(
    epilog="\b\nExamples:\n  parzen predict species.parzen new.csv\n"
    "  parzen predict species.parzen huge.parquet --explain -o labels.csv"
)
@click.argument("model")
@click.argument("data")
@results_flag
@click.option("--explain", is_flag=True, help="Add the three training rows that count most.")
@click.option("--scheduler", metavar="ADDRESS", help="Let a Dask cluster's workers answer.")
@reads_tables(*FILE_FLAGS)
def predict(
    model: str, data: str, output: str | None, explain: bool, scheduler: str | None, options: Options
) -> None:
    """Give each row's label and probabilities, or its density.

    Columns are matched by name. The rows keep their order, and are read a few at a time.
    """
    sources = check_outputs([(output, Kind.TABLE)], model, data)
    import pyarrow as pa

    from parzen._storage.files import load
    from parzen._tables.analysis.predictions import Predictions
    from parzen._tables.results import write_results

    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own keeps what each thread has freed.
    predictions = Predictions(load(model), options, explain)
    if scheduler:
        use_scheduler(scheduler)
    on_cluster = scheduler not in (None, NO_CLUSTER)
    with progress_bar(hidden=output is None) as progress:  # A bar would be mixed up with printed results.
        write_results(predictions.of_file(data, progress, on_cluster), output, sources)
    say(predictions.notes())
