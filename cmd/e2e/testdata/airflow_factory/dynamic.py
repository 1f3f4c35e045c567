from airflow.sdk import DAG, Variable
from copying import CopyOperator

with DAG("dynamic"):
    CopyOperator(task_id="copy", source=Variable.get("source"))
