from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.common.sql.sensors.sql import SqlSensor

from common.airflow_names import *

with DAG("database", schedule=None, default_args={"conn_id": "warehouse"}, params={"amount": 5, "who": "o'neil", "twice": True, "names": ["a", "b"]}, template_searchpath=__file__.rpartition("/")[0] + "/sql"):
    create = SQLExecuteQueryOperator(task_id="create", sql=["drop table if exists sales -- if any", "create table sales (day, amount, note)"])
    load = SQLExecuteQueryOperator(task_id="load", sql="load.sql", params={"table": "sales"})
    read = SQLExecuteQueryOperator(task_id="read", sql="select amount, note from sales where day = :day and note <> ':day' order by 1", parameters={"day": "{{ ds }}"})

    @task
    def verify(rows):
        assert [list(row) for row in rows] == [[1, "again"], [5, "it's o'neil"]], rows

    create >> load >> SqlSensor(task_id="there", sql="select count(*) from sales") >> read
    verify(read.output)
    SqlSensor(task_id="among", sql="""select 'b' in ('{{ params.names | join("','") }}')""", timeout=1, poke_interval=1)
