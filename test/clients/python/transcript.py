"""What the Python programs share: their arguments, and how they print."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import urlsplit

PLAIN_QUESTION = os.environ["PLAIN_QUESTION"]
AWKWARD_QUESTION = os.environ["AWKWARD_QUESTION"]


def main(*tasks: Callable[..., None]) -> None:
    """Run the task that the first argument names, on the other arguments."""
    {task.__name__: task for task in tasks}[sys.argv[1]](*sys.argv[2:])


def show(label: str, values: Iterable[object]) -> None:
    for value in values:
        print(f"{label}: {value!r}")


def answer(rows: Iterable[Sequence[object]]) -> None:
    for row in rows:
        print(row[0])


def is_postgres(url: str) -> bool:
    return urlsplit(url).scheme == "postgres"


def sqlalchemy_url(url: str, postgres_driver: str) -> str:
    scheme = f"postgresql+{postgres_driver}" if is_postgres(url) else "mysql+pymysql"
    return urlsplit(url)._replace(scheme=scheme).geturl()
