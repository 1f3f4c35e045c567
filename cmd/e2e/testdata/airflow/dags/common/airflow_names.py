"""The same names under Airflow 2 and 3."""
try:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
    from airflow.providers.standard.sensors.filesystem import FileSensor
    from airflow.providers.standard.sensors.python import PythonSensor
    from airflow.sdk import DAG, Asset, BaseHook, BaseOperator, Param, TaskGroup, task, task_group
except ImportError:
    from airflow import DAG, Dataset as Asset
    from airflow.decorators import task, task_group
    from airflow.hooks.base import BaseHook
    from airflow.models import BaseOperator, Param
    from airflow.operators.bash import BashOperator
    from airflow.operators.empty import EmptyOperator
    from airflow.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
    from airflow.sensors.filesystem import FileSensor
    from airflow.sensors.python import PythonSensor
    from airflow.utils.task_group import TaskGroup
