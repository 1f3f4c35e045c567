"""An Airflow DAG file that requires a variable."""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Variable

site = Variable.get("site", "")
if not site:
    raise ValueError("the variable site is required")

with DAG("guard", schedule=None):
    BashOperator(task_id="clean", bash_command=f"echo exports/{site}")
