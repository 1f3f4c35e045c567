"""Stands in for the parts of Airflow that imported tasks use. Written by `dagc import airflow`.

A task makes a Task, and gives it the XComs, variables and connections that its code names.
Delete this package once no task imports it.
"""
from .context import Context, Task, ds_add, ds_format, get_current_context
from .base import (
    AirflowException, AirflowFailException, AirflowNotFoundException, AirflowSkipException, BaseBranchOperator, BaseHook, BaseOperator,
    BaseSensorOperator, Connection, LoggingMixin, PokeReturnValue, Variable, WeekDay, apply_defaults,
)
