"""Writes the graph of each of Airflow's examples, and the states that `airflow dags test` gives the ones named."""
import contextlib
import json
import os
import sqlite3
import sys

import airflow.example_dags
from airflow.cli.cli_parser import get_parser
from airflow.models.dagbag import DagBag


def command(*words):
    """Runs an airflow command in this process, since starting another takes seconds."""
    args = get_parser().parse_args(words)
    args.func(args)


report, *ids = sys.argv[1:]
folder = os.path.dirname(airflow.example_dags.__file__)
dags = DagBag(folder, include_examples=False).dags
if ids:
    command("db", "migrate")
    command("dags", "reserialize")
database = sqlite3.connect(os.path.join(os.environ["AIRFLOW_HOME"], "airflow.db"))
states = {}
for dag_id in ids:
    with contextlib.suppress(SystemExit):  # The run failed.
        command("dags", "test", dag_id, "2026-03-04")
    states[dag_id] = dict(database.execute(
        "select task_id || iif(map_index < 0, '', '[' || map_index || ']'), state from task_instance where dag_id = ?1"
        " union all select '', state from dag_run where dag_id = ?1", [dag_id]))
graphs = {dag_id: {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks} for dag_id, dag in dags.items()}
with open(report, "w") as file:
    json.dump({"folder": folder, "graphs": graphs, "states": states}, file)
