"""In-house operators. They keep their state in the directory that STATE_DIRECTORY names."""

import asyncio
import os
from pathlib import Path

from airflow.exceptions import AirflowFailException, AirflowSkipException
from airflow.sdk import BaseOperator, BaseSensorOperator, PokeReturnValue
from airflow.triggers.base import BaseTrigger, TriggerEvent


def record_event(text):
    with Path(os.environ["STATE_DIRECTORY"], "events.txt").open("a") as file:
        file.write(text + "\n")


class ScaleOperator(BaseOperator):
    template_fields = ("title",)

    def __init__(self, *, number, factor=10, title="", **kwargs):
        super().__init__(**kwargs)
        self.number = number
        self.factor = factor
        self.title = title

    def execute(self, context):
        context["ti"].xcom_push(key="title", value={"text": self.title, "index": context["ti"].map_index})
        return self.number * self.factor


class RaiseOperator(BaseOperator):
    def __init__(self, *, outcome, **kwargs):
        super().__init__(**kwargs)
        self.outcome = outcome

    def execute(self, context):
        try_number = context["ti"].try_number
        context["ti"].xcom_push(key=f"try_{try_number}", value=try_number)
        if self.outcome == "skip":
            raise AirflowSkipException("there is no input")
        if self.outcome == "fail":
            raise AirflowFailException("a retry cannot succeed")
        if try_number == 1:
            raise ValueError("the first try fails")
        return try_number


class DoubleTrigger(BaseTrigger):
    def __init__(self, number):
        super().__init__()
        self.number = number

    def serialize(self):
        return "acme.operators.DoubleTrigger", {"number": self.number}

    async def run(self):
        await asyncio.sleep(0)
        yield TriggerEvent({"doubled": 2 * self.number})


class DeferredOperator(BaseOperator):
    def __init__(self, *, number, **kwargs):
        super().__init__(**kwargs)
        self.number = number

    def execute(self, context):
        context["ti"].xcom_push(key="before_deferral", value=self.number)
        self.defer(trigger=DoubleTrigger(self.number), method_name="resume")

    def resume(self, context, event):
        return {"result": event["doubled"] + 1, "try_number": context["ti"].try_number}


class SecondPokeSensor(BaseSensorOperator):
    def poke(self, context):
        record_event(f"poke {self.task_id} try {context['ti'].try_number}")
        marker = Path(os.environ["STATE_DIRECTORY"], self.task_id)
        is_done = marker.exists()
        marker.touch()
        return PokeReturnValue(is_done, xcom_value="ready")
