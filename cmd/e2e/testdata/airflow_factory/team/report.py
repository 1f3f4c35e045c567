from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from copying import CopyOperator

with DAG("report"):
    copy = CopyOperator(task_id="copy", source="s3://reports/{{ ds }}", retries=1)
    copy >> BashOperator(task_id="show", bash_command="echo \"result: {{ ti.xcom_pull('copy') }}\"")
    CopyOperator(task_id="with_callback", source="a", on_failure_callback=print)
    CopyOperator.partial(task_id="copy_each").expand(source=["a"])
