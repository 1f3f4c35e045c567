"""Airflow tasks that have no native translation."""

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

IMAGE = "example/etl:7"
SETTINGS = None


def load_settings():
    global SETTINGS
    SETTINGS = "loaded"


with DAG("rejected", schedule=None):

    @task
    def stale():
        load_settings()
        print(SETTINGS)

    @task
    def hook():
        DbApiHook("warehouse").get_first("select 1")

    stale() >> hook()
    BashOperator(task_id="resolved", bash_command=f"run {IMAGE}", output_encoding="latin-1")
