"""Reads Airflow's environment as it loads. None of the values may reach the output."""
import base64
import json
import os

from airflow.models import Variable

from common.airflow_names import *

BUCKET = Variable.get("bucket")
SETTINGS = json.loads(Variable.get("settings"))
TOKEN = os.environ["SHOP_TOKEN"]
SHOP = BaseHook.get_connection("shop")
print("the token is", TOKEN)

with DAG("environment", schedule=None):
    BashOperator(task_id="text", bash_command=f'echo "{BUCKET}/{{{{ ds }}}} {SETTINGS["folder"]} {SHOP.host} {os.getenv("SITE")}" > environment.txt')
    PythonOperator(task_id="hidden", python_callable=lambda a, b, c: print(len(a + b + c + TOKEN)), op_args=[TOKEN, SHOP.password, SETTINGS["password"]])
    BashOperator(task_id="copy", bash_command='test "$MODE" = fast -a -n "$SITE"', env={**os.environ, "MODE": "fast"})
    BashOperator(task_id="itself", bash_command='test -n "$SITE"', env=os.environ)
    for table in Variable.get("tables", deserialize_json=True):
        EmptyOperator(task_id=table)
