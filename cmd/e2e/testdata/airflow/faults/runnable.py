"""Airflow DAGs whose native translation once differed from the original. Each task asserts its inputs."""

import os

import pendulum
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

LIMITS: dict = {"orders": 5}

with DAG("runnable", schedule=pendulum.duration(days=2), start_date=pendulum.datetime(2026, 1, 1)):

    @task
    def verify(inserted):
        assert (inserted, LIMITS, os.getenv("AIRFLOW_VAR_SITE")) == (None, {"orders": 5}, "there")
        assert "AIRFLOW_VAR_ABSENT" not in os.environ

    sql = "create table t (a int); insert into t values (1)"
    verify(SQLExecuteQueryOperator(task_id="insert", conn_id="warehouse", sql=sql).output)
    BashOperator(task_id="shell", bash_command='test "$AIRFLOW_VAR_SITE" = there')
