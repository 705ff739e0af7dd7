"""What a command sees to before its work, so that a mistake shows at once."""

import click

from parzen._tables.cli.console import say
from parzen._tables.extras import import_extra

NO_CLUSTER = "local"
"""As the address of a scheduler: run the tasks in this process."""


def use_scheduler(address: str) -> None:
    """Run Dask's tasks at this address until the command ends."""
    import_extra("dask.array", "dask")
    import_extra("distributed", "dask")
    from parzen._dask.connection import connected

    if address == NO_CLUSTER:
        return
    n_workers = click.get_current_context().with_resource(connected(address))
    note = f"Workers at {address}: {n_workers}."
    if not n_workers:
        note += " Waiting for one."
    say([note])
