"""Templates, and the policy that keeps a page from running or fetching anything else."""

from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shingle.reports import words
from shingle.reports.pages import sentences
from shingle.reports.passages import found
from shingle.units import clock


def render(template: str, **values: object) -> str:
    made = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    page = _environment().get_template(template).render(made=made, **values)
    return page.encode(errors="backslashreplace").decode()  # a file's name may not be UTF-8


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: words.plain(value) if type(value) is str else value,
    )
    environment.globals |= {"version": version("audio-shingle"), "asset": _asset}
    environment.globals |= {"words": words, "sentences": sentences}
    environment.filters |= {
        "clock": clock,
        "found": found,
        "file_name": lambda path: PurePath(path).name,
        "digest": lambda text: f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'",
    }
    return environment


@cache
def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))
