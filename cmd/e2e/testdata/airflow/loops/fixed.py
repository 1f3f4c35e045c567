from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from loop_classes import LoopGateOperator, LoopTaskGroup

with DAG("fixed"):
    with LoopTaskGroup("thrice", 3, has_until=False):
        gate = BashOperator(task_id="step", bash_command="echo step") >> LoopGateOperator(task_id="__loop_gate")
    gate >> BashOperator(task_id="after", bash_command="echo after")
