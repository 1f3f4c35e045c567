"""A factory of Airflow dags, with groups, setups, assets and shared settings."""
from datetime import datetime, timedelta

from common.airflow_names import *

orders = Asset("s3://lake/orders.csv")


def build(name, schedule):
    defaults = {"owner": "data", "retries": 2, "retry_delay": timedelta(seconds=30), "pool": "etl", "email": "a@example.com; b@example.com", "email_on_retry": False}
    with DAG(name, schedule=schedule, start_date=datetime(2026, 1, 1), catchup=True, default_args=defaults, max_active_runs=1, doc_md="Loads the tables.") as dag:
        start = EmptyOperator(task_id="start", doc_md="Marks the start.")
        up = BashOperator(task_id="up", bash_command="echo up")
        with TaskGroup("load", tooltip="One task a table.") as load:
            inner = BashOperator(task_id="start", bash_command="echo {{ ti.xcom_pull(task_ids='up') }}", retries=0)
            inner >> [BashOperator(task_id=table, bash_command="true", execution_timeout=timedelta(hours=1)) for table in ("users", "order-lines")]
        with TaskGroup("bare", prefix_group_id=False):
            publish = EmptyOperator(task_id="publish", outlets=[orders])
        start >> up >> load >> publish >> BashOperator(task_id="down", bash_command="echo down").as_teardown(setups=up)
    return dag


for name, schedule in {"hourly": timedelta(hours=1), "on_orders": [orders, Asset("s3://lake/prices")]}.items():
    globals()[name] = build(name, schedule)
