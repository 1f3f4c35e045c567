"""The input of description.json."""

from datetime import datetime, timedelta, timezone

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, Param, TaskGroup, task


class ArchiveOperator(BaseOperator):
    def execute(self, context):
        print("archived")


with DAG(
    "orders",
    schedule="30 2 * * MON-FRI",
    start_date=datetime(2024, 1, 1, tzinfo=timezone.utc),
    default_args={"retries": 2, "retry_delay": timedelta(minutes=3)},
    params={"region": Param("eu", type="string", enum=["eu", "us"])},
):

    @task
    def list_shards():
        return [1, 2, 3]

    @task
    def count_rows(shard):
        return shard * 10

    with TaskGroup("prepare") as prepare:
        extract = BashOperator(task_id="extract", bash_command="echo {{ params.region }} {{ ds }}")
        validate = BashOperator(task_id="validate", bash_command="true", execution_timeout=timedelta(minutes=5))
        extract >> validate
    shards = list_shards()
    prepare >> shards
    count_rows.expand(shard=shards) >> EmptyOperator(task_id="done", trigger_rule="all_done")

with DAG("archive", schedule=None):
    ArchiveOperator(task_id="archive")
