"""Converts between the requests of Airflow's human-in-the-loop operators and dagc's approvals."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from .client import Record, parse_time
from .errors import FatalError

JSON_TYPES = (str, int, float, list, dict)


def encode_param(name: str, param: Any) -> Record:
    """Returns an action.FormParam. Before Airflow 3.1.3, param is only the default value."""
    if not (isinstance(param, dict) and {"value", "description", "schema"} <= param.keys()):
        param = {"value": param, "description": None, "schema": {}}
    default = param["value"] if isinstance(param["value"], JSON_TYPES) else None
    return {"name": name, "value": default, "description": param["description"], "schema": param["schema"]}


def encode_question(message: Any) -> Record:
    """Converts a CreateHITLDetailPayload to an action.Question."""
    return {
        "text": "\n\n".join(filter(None, (message.subject, message.body))),
        "choices": message.options,
        "multiple": message.multiple,
        "defaults": message.defaults,
        "params": [encode_param(name, param) for name, param in (message.params or {}).items()],
        "assigned_users": [{"id": user.id, "name": user.name} for user in message.assigned_users or ()],
    }


def is_approval_trigger(trigger: Any) -> bool:
    """Reports whether trigger polls for a response, as the operators do before Airflow 3.3."""
    return any(base.__name__ == "HITLTrigger" for base in type(trigger).__mro__)


def encode_wait(wait: Any, question: Record | None, serializer: Any) -> Record:
    """Converts a TaskAwaitingInput, or a TaskDeferred with an HITLTrigger, to the `deferral` of the reply."""
    if question is None:
        raise FatalError("the operator waits for a response, but has not called upsert_hitl_detail")
    deadline = getattr(getattr(wait, "trigger", None), "timeout_datetime", None)
    timeout = deadline - datetime.now(timezone.utc) if deadline else wait.timeout
    return {
        "question": question,
        "timeout_seconds": timeout.total_seconds() if hasattr(timeout, "total_seconds") else timeout,
        "method": wait.method_name,
        "method_kwargs": serializer.serialize(wait.kwargs or {}),
    }


def build_answer_event(question: Record, answer: Record | None) -> Record:
    """Returns the event that resumes the operator. answer is an action.Answer, or None after the timeout."""
    if answer:
        return {
            "chosen_options": answer["choices"],
            "params_input": answer.get("params", {}),
            "responded_at": parse_time(answer["time"]),
            "responded_by_user": {"id": answer["by"], "name": answer["by"]},
            "timedout": False,
        }
    if "defaults" not in question:
        return {"error": "no answer arrived before the timeout, and `defaults` is not set", "error_type": "timeout"}
    return {
        "chosen_options": question["defaults"],
        "params_input": {param["name"]: param["value"] for param in question.get("params", ())},
        "responded_at": datetime.now(timezone.utc),
        "responded_by_user": None,
        "timedout": True,
    }
