"""An operator that defers to a trigger, whose behaviour each test selects by `mode`."""

import asyncio
import os
from datetime import datetime, timedelta, timezone

from airflow.hooks.base import BaseHook
from airflow.models import BaseOperator
from airflow.triggers.base import BaseTrigger, TaskSkippedEvent, TriggerEvent

SCRATCH = os.environ["SCRATCH"]


def append_line(name, text):
    with open(os.path.join(SCRATCH, name), "a") as file:
        file.write(f"{text}\n")


class GateTrigger(BaseTrigger):
    """Appends its process id to NAME.pids, and fires once NAME.go exists."""

    def __init__(self, name, mode, since, token):
        super().__init__()
        self.name = name
        self.mode = mode
        self.since = since
        self.token = token

    def serialize(self):
        return "waiting.GateTrigger", {"name": self.name, "mode": self.mode, "since": self.since, "token": self.token}

    async def run(self):
        append_line(f"{self.name}.pids", os.getpid())
        print(f"{self.name} has the token {self.token}")
        if self.mode == "raise":
            raise ValueError("no such job")
        if self.mode == "skip":
            yield TaskSkippedEvent()
            return
        if self.mode == "connection":
            connection = await asyncio.get_running_loop().run_in_executor(None, BaseHook.get_connection, "warehouse")
            self.log.info("%s logs in as %s with %s", self.name, connection.login, connection.password)
        while not os.path.exists(os.path.join(SCRATCH, f"{self.name}.go")):
            await asyncio.sleep(0.05)
        yield TriggerEvent({"since": self.since})

    async def on_kill(self):
        append_line(f"{self.name}.events", "on_kill")

    async def cleanup(self):
        append_line(f"{self.name}.events", "cleanup")


class Gate(BaseOperator):
    def __init__(self, name, mode="", timeout_seconds=None, token_conn_id=None, **kwargs):
        super().__init__(**kwargs)
        self.name = name
        self.mode = mode
        self.timeout_seconds = timeout_seconds
        self.token_conn_id = token_conn_id

    def execute(self, context):
        append_line(f"{self.name}.events", "execute")
        context["ti"].xcom_push("job", 7)
        token = self.token_conn_id and BaseHook.get_connection(self.token_conn_id).password
        self.defer(
            trigger=GateTrigger(self.name, self.mode, datetime(2026, 1, 1, tzinfo=timezone.utc), token),
            method_name="complete",
            kwargs={"step": timedelta(days=1)},
            timeout=self.timeout_seconds and timedelta(seconds=self.timeout_seconds),
        )

    def complete(self, context, event, step):
        job = context["ti"].xcom_pull(task_ids=self.task_id, key="job")
        return f"{(event['since'] + step).date()} job {job}"
