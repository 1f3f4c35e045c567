from datetime import datetime, timezone

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task
from copying import CopyOperator


@task
def audit(table, **context):
    print(table, context["ti"].try_number)


for hour, customer in enumerate(["acme", "globex", "hooli", "initech"]):
    with DAG(f"sync_{customer}", schedule=f"0 {hour} * * *", start_date=datetime(2026, 1, 1, tzinfo=timezone.utc)):
        start = EmptyOperator(task_id="start")
        end = EmptyOperator(task_id="end")
        for table in ["users", "order_items", "events", "prices", "stock"]:
            extract = BashOperator(task_id=f"extract_{table}", bash_command=f"./extract {customer} {table}", retries=2)
            copy = CopyOperator(task_id=f"copy_{table}", source=f"s3://{customer}/{table}/{{{{ ds }}}}")
            start >> extract >> copy >> audit.override(task_id=f"audit_{table}")(table) >> end
