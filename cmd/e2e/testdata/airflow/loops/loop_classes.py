"""Stands in for the classes that `.loop()` of Airflow 3.4 instantiates, on any Airflow 3."""
from airflow.sdk import BaseOperator, TaskGroup


class LoopTaskGroup(TaskGroup):
    __module__ = "airflow.sdk.definitions.taskgroup"

    def __init__(self, group_id, max_iterations, has_until):
        super().__init__(group_id=group_id)
        self.max_iterations = max_iterations
        self.has_until = has_until


class LoopGateOperator(BaseOperator):
    __module__ = "airflow.sdk.bases.operator"
