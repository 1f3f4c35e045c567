"""Describes the length of each input of expand(), which is all that dagc needs to map an `airflow_task`."""

from __future__ import annotations

from typing import Any

from . import values


def describe_length(value: Any) -> dict[str, Any]:
    """Returns a constant, the task whose output has the length, or a function of other lengths."""
    classes = values.classes(value)
    if "PlainXComArg" in classes:
        return {"task": value.operator.task_id}
    if "MapXComArg" in classes:
        return describe_length(value.arg)
    if "ConcatXComArg" in classes:
        return {"function": "sum", "operands": [describe_length(each) for each in value.args]}
    if "ZipXComArg" in classes:
        function = "min" if "ArgNotSet" in values.classes(value.fillvalue) else "max"
        return {"function": function, "operands": [describe_length(each) for each in value.args]}
    return {"count": len(value)} if hasattr(value, "__len__") else {"function": "unknown"}
