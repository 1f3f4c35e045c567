"""An Airflow DAG file whose values depend on its environment."""

import os

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Variable, task


def record_success(context):
    with open("callback.txt", "w") as file:
        file.write(context["dag"].dag_id)


params = {"bucket": Variable.get("bucket"), "token": os.environ["SHOP_TOKEN"], "size": 3}
with DAG("dynamic", schedule=None, params=params, on_success_callback=record_success):

    @task
    def verify(params=None):
        assert (params["bucket"], params["size"]) == (os.environ["AIRFLOW_VAR_BUCKET"], 3)

    verify() >> BashOperator(task_id="shell", bash_command=f"test -n {Variable.get('bucket')}")
