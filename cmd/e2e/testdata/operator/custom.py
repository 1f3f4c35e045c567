"""Operators for the tests. They work with Airflow 2 and 3."""

import time
from pathlib import Path

from airflow import __version__
from airflow.exceptions import AirflowFailException, AirflowSkipException

if __version__.startswith("2."):
    from airflow.datasets import Dataset as Asset
    from airflow.hooks.base import BaseHook
    from airflow.models import BaseOperator, BaseOperatorLink, Variable
    from airflow.models.skipmixin import SkipMixin
    from airflow.operators.branch import BaseBranchOperator
    from airflow.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sensors.base import BaseSensorOperator
    from airflow.sensors.external_task import ExternalTaskSensor
    from airflow.utils.log.secrets_masker import mask_secret
else:
    from airflow.providers.standard.operators.branch import BaseBranchOperator
    from airflow.providers.standard.operators.python import SkipMixin
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.sdk import Asset, BaseHook, BaseOperator, BaseOperatorLink, BaseSensorOperator, Variable
    from airflow.sdk.log import mask_secret

__all__ = ["Asset", "ExternalTaskSensor", "TriggerDagRunOperator"]


class Count(BaseOperator):
    template_fields = ("query",)

    def __init__(self, *, table, **kwargs):
        super().__init__(**kwargs)
        self.query = "select count(*) from " + table + " where day = '{{ ds }}'"

    def execute(self, context):
        return self.query


class Echo(BaseOperator):
    template_fields = ("text",)
    template_ext = (".sql",)

    def __init__(self, *, text, **kwargs):
        super().__init__(**kwargs)
        self.text = text

    def execute(self, context):
        self.log.info("echoing %s", self.text)
        return self.render_template(self.text, context)


class Describe(BaseOperator):
    def __init__(self, *, at, wait, **kwargs):
        super().__init__(**kwargs)
        self.at = at
        self.wait = wait

    def execute(self, context):
        ti = context["ti"]
        return {"end": self.at + self.wait, "context": (context["ds"], ti.task_id, ti.try_number, context["params"]["n"])}


class ConsoleLink(BaseOperatorLink):
    name = "Console"

    def get_link(self, operator, *, ti_key):
        return f"https://console.example/{ti_key.task_id}"


class Push(BaseOperator):
    operator_extra_links = (ConsoleLink(),)

    def execute(self, context):
        context["ti"].xcom_push(key="row_count", value=7)
        for outlet in self.outlets:
            context["outlet_events"][outlet].extra = {"row_count": 7}
        return (1, 2)


class Pull(BaseOperator):
    def execute(self, context):
        pull = context["ti"].xcom_pull
        return [repr(pull(task_ids="push")), pull(task_ids="push", key="row_count"), list(pull(task_ids="mapped"))]


class Login(BaseOperator):
    def __init__(self, *, db_conn_id="db_default", other=None, **kwargs):
        super().__init__(**kwargs)
        self.db_conn_id = db_conn_id
        self.other = other

    def execute(self, context):
        try:
            connection = BaseHook.get_connection(self.other or self.db_conn_id)
        except Exception:  # noqa: BLE001 - hooks fall back in this way
            return "fallback"
        mask_secret("issued-token")
        print("credentials", connection.password, "issued-token")
        return [connection.host, connection.port, connection.schema, connection.extra_dejson]


class CopyVariable(BaseOperator):
    def execute(self, context):
        Variable.set("sales_copy", Variable.get("sales_region") + "!")
        return Variable.get("sales_copy")


class Raise(BaseOperator):
    def __init__(self, *, kind, **kwargs):
        super().__init__(**kwargs)
        self.kind = kind

    def execute(self, context):
        if context["ti"].try_number == 1:
            raise {"skip": AirflowSkipException, "fatal": AirflowFailException, "error": ValueError}[self.kind]("no rows")
        return "retried"


class QueryMetadata(BaseOperator):
    def execute(self, context):
        from airflow.models import DagModel
        from airflow.utils.session import create_session

        with create_session() as session:
            return session.query(DagModel).count()


class Choose(BaseBranchOperator):
    def __init__(self, *, choice, **kwargs):
        super().__init__(**kwargs)
        self.choice = choice

    def choose_branch(self, context):
        return self.choice


class SkipAll(BaseOperator, SkipMixin):
    def execute(self, context):
        tasks = self.get_flat_relatives(upstream=False)
        if __version__.startswith("2."):
            self.skip(context["dag_run"], None, tasks)
        else:
            self.skip(context["ti"], tasks)


class Sleep(BaseOperator):
    def execute(self, context):
        self.job_id = "job-1"
        time.sleep(600)

    def on_kill(self):
        with open("killed.txt", "a") as file:
            file.write(f"{self.job_id} {Variable.get('sales_region')}\n")


class CountPokes(BaseSensorOperator):
    def poke(self, context):
        path = Path(f"{self.task_id}.pokes")
        with path.open("a") as file:
            file.write("x")
        return len(path.read_text()) >= 3
