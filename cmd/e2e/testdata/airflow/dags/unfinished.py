"""What has no translation from Airflow."""
import base64
from datetime import date

from airflow.models import DagRun, Variable

from common.airflow_names import *


class LoudBashOperator(BashOperator):
    def execute(self, context):
        return super().execute(context).upper()


def count_runs():
    return len(DagRun.find(dag_id="unfinished"))


with DAG("unfinished", schedule=None):
    loud = LoudBashOperator(task_id="loud", bash_command="echo hi")
    runs = PythonOperator(task_id="runs", python_callable=count_runs)
    named = PythonOperator(task_id="named", python_callable=lambda ds: Variable.get("day_" + ds))
    uuid = BashOperator(task_id="uuid", bash_command="echo {{ macros.uuid.uuid4() }}")
    encoding = BashOperator(task_id="encoding", bash_command="true", output_encoding="latin-1")
    encoded = BashOperator(task_id="encoded", bash_command="true", env={"AUTH": base64.b64encode(BaseHook.get_connection("shop").password.encode()).decode()})
    today = BashOperator(task_id="today", bash_command=f"echo {date.today()}")
    loud >> runs >> [named, uuid, encoding, encoded, today] >> BashOperator(task_id="fine", bash_command="echo {{ ti.xcom_pull('loud') }}")

with DAG("sibling", schedule=None):
    EmptyOperator(task_id="fine")
