"""Runs the dag `differential` under Airflow, and writes its task states and XComs to the file in argv[1]."""

import contextlib
import functools
import json
import os
import sqlite3
import sys

from airflow.cli.cli_parser import get_parser
from airflow.sdk.execution_time import supervisor

INSTANCE = "task_id || iif(map_index < 0, '', '[' || map_index || ']')"

# `dags test` would build its API server again for each try, which takes two seconds.
supervisor.in_process_api_server = functools.cache(supervisor.in_process_api_server)
# The commands run in this process, since starting another takes seconds.
for command in ("db migrate", "dags reserialize", "dags test differential 2026-03-04"):
    arguments = get_parser().parse_args(command.split())
    with contextlib.suppress(SystemExit):  # A run that fails exits.
        arguments.func(arguments)
database = sqlite3.connect(os.path.join(os.environ["AIRFLOW_HOME"], "airflow.db"))
states = database.execute(f"select {INSTANCE}, state from task_instance union all select '', state from dag_run")
xcoms = database.execute(f"select {INSTANCE} || ' ' || key, cast(value as text) from xcom")
with open(sys.argv[1], "w") as file:
    json.dump({"states": dict(states), "xcoms": {name: json.loads(value) for name, value in xcoms}}, file)
