"""Prints what pgcli loads for completion, and its backslash commands. Usage: pgcli_catalog.py URL"""

import sys

from pgcli.pgexecute import PGExecute
from pgspecial.main import PGSpecial

from transcript import show

executor = PGExecute(dsn=sys.argv[1])
for source in (
    executor.search_path, executor.schemata, executor.databases, executor.tables, executor.views,
    executor.table_columns, executor.view_columns, executor.foreignkeys, executor.datatypes, executor.functions,
):
    show(source.__name__, sorted(map(repr, source())))
for line in (r"\dt+", r"\dv", r"\di", r"\dn+", r"\dT", r"\du", r"\l", r"\dx", r"\d+ customers", r"\d+ samples"):
    for _, rows, _, status, _, succeeded, _ in executor.run(line, PGSpecial()):
        assert succeeded, status
        show(line, [*(rows or []), status])
