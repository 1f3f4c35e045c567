"""Converts between Airflow's deferrals and dagc's triggers and continuations.

serializer has the methods serialize and deserialize, with which the installed Airflow encodes keyword arguments.
"""

from __future__ import annotations

from typing import Any

from .approval import build_answer_event
from .client import Client, Record
from .errors import get_airflow_exception

# The method that Airflow resumes a task with if its trigger has failed or timed out.
FAILURE_METHOD = "__fail__"


def encode_deferral(deferral: Any, serializer: Any) -> Record:
    """Converts a TaskDeferred exception to the `deferral` of the reply."""
    classpath, trigger_arguments = deferral.trigger.serialize()
    timeout = deferral.timeout
    return {
        "classpath": classpath,
        "kwargs": serializer.serialize(trigger_arguments),
        "timeout_seconds": timeout.total_seconds() if hasattr(timeout, "total_seconds") else timeout,
        "method": deferral.method_name,
        "method_kwargs": serializer.serialize(deferral.kwargs or {}),
    }


def end_from_trigger(_task: Any, context: Any, state: str, xcoms: Record) -> None:
    """Ends a task in the state that its trigger has chosen."""
    for key, value in xcoms.items():
        context["ti"].xcom_push(key=key, value=value)
    if state == "skipped":
        raise get_airflow_exception("AirflowSkipException")("the trigger skipped the task")
    if state != "success":
        raise get_airflow_exception("AirflowException")("the trigger failed the task")


def decode_continuation(client: Client, operator_class: Any, serializer: Any) -> tuple[str | None, Record | None]:
    """Returns the name and arguments of the method that resumes the task, if it has waited for a trigger."""
    result = client.request["trigger_result"]
    if not result:
        return None, None
    continuation = client.request["continuation"]
    if "question" in continuation and "error" not in result:
        event = build_answer_event(continuation["question"], result.get("event"))
        return continuation["method"], {**serializer.deserialize(continuation["method_kwargs"]), "event": event}
    if "event" not in result:
        return FAILURE_METHOD, {"error": "Trigger timeout" if result.get("timed_out") else result.get("error")}
    event = result["event"]
    if "state" in event:
        operator_class.dagc_end_from_trigger = end_from_trigger
        xcoms = {key: serializer.deserialize(value) for key, value in (event.get("xcoms") or {}).items()}
        return "dagc_end_from_trigger", {"state": event["state"], "xcoms": xcoms}
    arguments = serializer.deserialize(continuation["method_kwargs"])
    return continuation["method"], {**arguments, "event": serializer.deserialize(event["payload"])}
