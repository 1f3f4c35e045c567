"""Describes the retry policy of a task."""

from __future__ import annotations

import pydoc
from typing import Any


def describe_policy(policy: Any) -> dict[str, Any] | bool:
    """Returns the rules of an ExceptionRetryPolicy that only retries or fails. Otherwise, whether there is a policy."""
    kind = type(policy)
    if kind.__name__ != "ExceptionRetryPolicy" or not kind.__module__.startswith("airflow."):
        return policy is not None
    rules = []
    for rule in policy.rules:
        specs = rule.exception if isinstance(rule.exception, list) else [rule.exception]
        names = [find_class_name(spec) for spec in specs]
        if rule.action.value == "reschedule" or rule.retry_delay is not None or None in names:
            return True
        rules.append({"names": names, "is_retried": rule.action.value != "fail", "subclasses": rule.match_subclasses})
    return {"rules": rules, "is_retried": policy.default.value != "fail"}


def find_class_name(spec: type | str) -> str | None:
    """Returns the name of an exception class in `failure.exception_types`, or None if a native task cannot raise it."""
    try:
        cls = pydoc.locate(spec) if isinstance(spec, str) else spec
    except pydoc.ErrorDuringImport:
        return None
    # Airflow gives the module of a DAG file a name that starts with unusual_prefix_.
    if not isinstance(cls, type) or cls.__module__.startswith(("airflow.", "unusual_prefix_", "__main__")):
        return None
    return cls.__name__ if cls.__module__ == "builtins" else f"{cls.__module__}.{cls.__name__}"
