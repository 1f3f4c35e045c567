"""Tasks whose results depend on the dag. `verify` asserts the results that they have under Airflow."""

from datetime import datetime, timezone

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task
from airflow.timetables.interval import CronDataIntervalTimetable
from window_operators import ConfOperator, OwnerOperator, ParamsOperator, WindowOperator

START_DATE = datetime(2026, 1, 1, tzinfo=timezone.utc)


@task
def verify(actual, expected, ti=None):
    assert actual == expected, f"expected {expected}, actual {actual}"


with DAG("nightly", schedule="0 2 * * *", start_date=START_DATE, params={"limit": 3, "columns": {"z": 1, "a": 2}}):
    results = [
        (WindowOperator(task_id="window"), 0),
        (ConfOperator(task_id="conf"), "unset"),
        (ParamsOperator(task_id="columns"), ["z", "a"]),
        (OwnerOperator(task_id="owner", owner="shop"), "shop"),
        (BashOperator(task_id="stderr", bash_command="echo first; echo last >&2"), "last"),
        (BashOperator(task_id="whitespace", bash_command=r"printf 'value \r\n'"), "value"),
    ]
    verify([operator.output for operator, _ in results], [expected for _, expected in results])

with DAG("intervals", schedule=CronDataIntervalTimetable("0 2 * * *", "UTC"), start_date=START_DATE):
    verify(WindowOperator(task_id="window").output, 24 * 60 * 60)

with DAG("conf_keys", schedule="0 2 * * *", start_date=START_DATE, params={"limit": 3}):
    BashOperator(task_id="param_key", bash_command="test {{ dag_run.conf.get('limit', 99) }} = 99")
    BashOperator(task_id="all_keys", bash_command="test '{{ dag_run.conf | length }}' = 0")
