"""Describes the task loops of Airflow 3.4."""
import inspect
import re
from typing import Any

from . import values


def describe_loop(group: Any) -> Any:
    """Returns the settings of group, or None if it is not a loop."""
    if "LoopTaskGroup" not in values.classes(group):
        return None
    return {"max_iterations": group.max_iterations, "has_until": group.has_until}


def find_loop(task: Any) -> Any:
    """Returns the loop that contains task, or None."""
    group = task.task_group
    while group is not None and describe_loop(group) is None:
        group = group.parent_group
    return group


def find_loop_problem(task: Any) -> str:
    """Returns why the way in which task uses a loop has no translation, or an empty string."""
    loop = find_loop(task)
    awaited_loops = [find_loop(other) for other in task.upstream_list if "LoopGateOperator" in values.classes(other)]
    if loop is None and not awaited_loops:
        return ""
    fields = getattr(task, "partial_kwargs", None) or {name: getattr(task, name, None) for name in task.template_fields}
    function = getattr(task, "python_callable", None)
    text = repr(fields) + (read_source(function) if function else "")
    if loop is not None and re.search(r"\bloop\s*[.\[,):=]|[\"']loop[\"']", text):
        return "it reads Airflow's `loop`: pass it `iteration` or `previous_result`, and give the group a `return`"
    if any(member.task_id in text for awaited in awaited_loops for member in awaited):
        return "it reads the results of all iterations of a loop: collect them in the group's `return`"
    return ""


def read_source(function: Any) -> str:
    """Returns the source of function, or its representation if it has none."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return repr(function)
