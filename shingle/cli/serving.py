"""The command that answers queries over HTTP."""

from typing import Annotated

import typer
from typer import Option

from shingle.cli.common import DEFAULT_CATALOGUE, Folder, Jobs, References, Scheduler
from shingle.errors import ShingleError
from shingle.runtime.workers import available_cores
from shingle.service.policy import Policy

commands = typer.Typer()


@commands.command(epilog="Example: shingle serve -c music.shingle --port 8000")
def serve(
    catalogue: Folder = DEFAULT_CATALOGUE,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. All but loopback need a token.")
    ] = Policy.host,
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes a free one.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="SHINGLE_TOKEN", help="The secret that clients must send.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name that clients use; may be repeated.")
    ] = None,
    max_upload_mb: Annotated[
        float, Option(min=0.001, help="Larger uploads are refused.")
    ] = Policy.max_upload_bytes / 1e6,
    queue: Annotated[
        int, Option(min=0, help="Requests that may wait for a worker; more are refused.")
    ] = Policy.queue,
    timeout: Annotated[
        float, Option(min=0.001, metavar="SECONDS", help="For an upload, and for its search.")
    ] = Policy.timeout_seconds,
    jobs: Jobs = None,
    references: References = None,
    scheduler: Scheduler = None,
) -> None:
    """Answer uploaded queries over HTTP, and offer a page to drop files on."""
    try:
        names = tuple(allow_host or ())
        policy = Policy(host, token, names, round(max_upload_mb * 1e6), queue, timeout)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    try:
        import python_multipart  # noqa: F401 (Starlette would miss it only at the first form)
        import uvicorn

        from shingle.service.app import create_app
    except ModuleNotFoundError as error:
        raise ShingleError(f"{error}: in Shingle's checkout, pip install '.[serve]'") from error
    jobs = jobs or available_cores()
    app = create_app(catalogue, policy, jobs=jobs, references=references, scheduler=scheduler)
    # Unless told, uvicorn takes its number of processes from $WEB_CONCURRENCY.
    uvicorn.run(
        app, host=host, port=port, workers=1, access_log=False, server_header=False, ws="none"
    )
