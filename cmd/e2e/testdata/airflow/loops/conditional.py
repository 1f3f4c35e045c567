from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from loop_classes import LoopGateOperator, LoopTaskGroup

with DAG("conditional"), LoopTaskGroup("refine", 10, has_until=True):
    BashOperator(task_id="step", bash_command="echo {{ loop.index }}") >> LoopGateOperator(task_id="is_accurate")
