"""Drives Superset through the REST API that its pages use, on a copy of an initialised home."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from transcript import AWKWARD_QUESTION, PLAIN_QUESTION, is_postgres, main, show, sqlalchemy_url

# A decoded reply; each endpoint has its own shape.
Reply = dict[str, Any]


class Superset:
    def __init__(self, url: str) -> None:
        home = shutil.copytree(Path(sys.prefix, "home"), Path.home() / "superset")
        os.environ["SUPERSET_HOME"] = str(home)
        os.environ["SUPERSET_CONFIG_PATH"] = str(Path(__file__).with_name("superset_config.py").resolve())
        printed, sys.stdout = sys.stdout, sys.stderr
        from superset.app import create_app  # it reads the variables as it is imported

        self.client = create_app().test_client()
        sys.stdout = printed
        self.client.post("/login/", data={"username": "admin", "password": "admin"})
        self.schema = "public" if is_postgres(url) else "shop"
        database = {"database_name": "shop", "sqlalchemy_uri": sqlalchemy_url(url, "psycopg2")}
        self.call("database/test_connection/", **database)
        self.database = self.call("database/", **database)["id"]

    def call(self, path: str, **body: object) -> Reply:
        response = self.client.open("/api/v1/" + path, method="POST" if body else "GET", json=body or None)
        assert response.status_code < 300, f"{path}: {response.text}"
        return response.json

    def sql_lab(self, sql: str) -> list[Reply]:
        reply = self.call("sqllab/execute/", database_id=self.database, schema=self.schema, sql=sql, queryLimit=1000)
        return reply["data"]

    def dataset(self, name: str, **more: str) -> int:
        return self.call("dataset/", database=self.database, schema=self.schema, table_name=name, **more)["id"]

    def chart(self, dataset: int, **query: object) -> list[Reply]:
        reply = self.call("chart/data", datasource={"id": dataset, "type": "table"}, queries=[query])
        return reply["result"][0]["data"]


def browse(superset: Superset, most: int | None) -> None:
    """List the tables, then describe and preview the first of them."""
    database, schema = f"database/{superset.database}", superset.schema
    show("schemas", sorted(superset.call(f"{database}/schemas/")["result"]))
    for table in superset.call(f"{database}/tables/?q=(schema_name:{schema})")["result"][:most]:
        name = table["value"]
        metadata = superset.call(f"{database}/table_metadata/?name={name}&schema={schema}")
        show(name, [metadata["columns"], metadata["indexes"], metadata["comment"]])
        preview = superset.sql_lab(metadata["selectStar"])
        # A scan of a large table starts where the last one stopped.
        show(name, [len(preview), *preview[:2]] if len(preview) < 1000 else [list(preview[0])])


def sync(url: str) -> None:
    browse(Superset(url), most=14)


def read(url: str) -> None:
    superset = Superset(url)
    browse(superset, most=None)
    orders = superset.dataset("orders")
    month = {"columnType": "BASE_AXIS", "expressionType": "SQL", "sqlExpression": "placed_on", "label": "month"}
    revenue = {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "total"}, "label": "revenue"}
    series = superset.chart(
        orders, columns=[month | {"timeGrain": "P1M"}, "status"], series_columns=["status"], series_limit=50,
        metrics=[revenue], row_limit=10000,
        filters=[{"col": "placed_on", "op": "TEMPORAL_RANGE", "val": "2023 : 2025"}],
    )
    show("series", sorted(map(repr, series)))
    events = superset.dataset("events")
    show("raw records", [len(superset.chart(events, columns=["id", "kind"], row_limit=10000))])
    show("filter values", sorted(superset.call(f"datasource/table/{events}/column/kind/values/")["result"]))


def ask(url: str) -> None:
    superset = Superset(url)
    question = "SELECT * FROM nl('" + AWKWARD_QUESTION.replace("'", "''") + "')"
    saved = superset.dataset("cheapest", sql=f"SELECT * FROM nl('{PLAIN_QUESTION}')")
    for row in [*superset.sql_lab(question), *superset.chart(saved, columns=["id"], row_limit=100)]:
        print(row["id"])


main(sync, read, ask)
