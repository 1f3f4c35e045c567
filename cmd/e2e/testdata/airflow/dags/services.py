from datetime import datetime, timedelta

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.smtp.operators.smtp import EmailOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator, HITLBranchOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor

from common.airflow_names import *
from common.providers import *

with DAG("web", schedule=None):
    text = HttpOperator(task_id="text", http_conn_id="api", method="GET", endpoint="days/{{ ds }}", data={"page": 2})
    parsed = HttpOperator(task_id="parsed", http_conn_id="api", endpoint="echo", data="{{ ds }}")

    @task
    def verify(text, parsed):
        assert "GET /days/2026-03-04?page=2" in text and '"body":"2026-03-04"' in parsed, (text, parsed)

    verify(text.output, parsed.output) >> SlackWebhookOperator(task_id="tell", slack_webhook_conn_id="chat", message="done {{ ds }}")

with DAG("services", schedule="30 6 * * MON", start_date=datetime(2026, 1, 1), catchup=False, on_failure_callback=SmtpNotifier(to="a@example.com", subject="{{ dag.dag_id }} failed", html_content="On {{ ds }}")):
    (
        ExternalTaskSensor(task_id="upstream", external_dag_id="web", external_task_id="verify", execution_delta=timedelta(hours=1), timeout=600, mode="reschedule")
        >> TimeDeltaSensor(task_id="settle", delta=timedelta(minutes=5))
        >> FileSensor(task_id="arrived", filepath="in/{{ ds }}/*.csv", soft_fail=True, poke_interval=10)
        >> SSHOperator(task_id="remote", ssh_conn_id="edge", command="cd /srv && ./sync {{ ds }}")
        >> DockerOperator(task_id="container", image="etl:1", command="run --day '{{ ds }} 00:00'", environment={"A": "1"}, network_mode="host", auto_remove="force", mounts=[{"Source": "/a", "Target": "/b", "Type": "bind", "ReadOnly": True}])
        >> SparkSubmitOperator(task_id="job", application="job.py", application_args=["{{ ds }}"], conf={"spark.x": "1"}, executor_memory="2g")
        >> HiveOperator(task_id="partition", hql="alter table t add partition (day = '{{ ds }}')")
        >> PostgresOperator(task_id="prune", sql="delete from t_{{ ds_nodash }} where id in %(ids)s and a like 'x%%' and b::int = 1", parameters={"ids": (1, 2)})
        >> ApprovalOperator(task_id="sign", subject="Publish {{ ds }}?")
        >> HITLBranchOperator(task_id="route", subject="Where to?", options=["mail", "next"])
        >> [
            EmailOperator(task_id="mail", to="a@example.com", cc=["b@example.com"], subject="{{ ds }}", html_content="<b>Done</b>"),
            TriggerDagRunOperator(task_id="next", trigger_dag_id="functions", conf={"colour": "blue"}, logical_date="{{ logical_date }}", wait_for_completion=True),
        ]
    )
