"""Builds the task to execute: from a class and arguments, or from an Airflow file."""

from __future__ import annotations

import difflib
import importlib
import os
import re
import sys
from types import ModuleType
from typing import Any

from .client import Client, Record
from .errors import AdapterError, FatalError, describe_missing_module
from .event_trigger import build_trigger_operator, is_event_trigger
from .execution import ALIAS_SCHEME
from .templates import list_constructor_parameters, restrict_rendering
from .values import unpack


def suggest_name(name: str, candidates: Any) -> str:
    """Returns a suffix for an error message that suggests the candidate closest to name, if there is one."""
    matches = difflib.get_close_matches(name, list(candidates), n=1)
    return f"; did you mean `{matches[0]}`?" if matches else ""


def import_operator_class(adapter: ModuleType, class_path: str) -> Any:
    """Returns the class of an operator or an event trigger at a dotted path."""
    module_name, _, class_name = class_path.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise FatalError(f"cannot import `{class_path}`: {describe_missing_module(error.name or '')}") from None
    operator_class = getattr(module, class_name, None)
    if operator_class is None:
        raise FatalError(f"`{module_name}` has no class `{class_name}`{suggest_name(class_name, dir(module))}")
    if is_event_trigger(operator_class):
        return operator_class
    if not isinstance(operator_class, type) or not issubclass(operator_class, adapter.BaseOperator):
        raise FatalError(f"`{class_path}` is not a subclass of Airflow's BaseOperator")
    if any(base.__name__ == "LatestOnlyOperator" for base in operator_class.__mro__):
        raise FatalError(f"{class_name} needs the schedule of an Airflow dag; write `when = is_latest` instead")
    return operator_class


def describe_argument_error(operator_class: Any, arguments: Record, error: Exception) -> str:
    """Explains why the constructor rejected arguments."""
    parameter_names = {parameter.name for parameter in list_constructor_parameters(operator_class)}
    class_name = operator_class.__name__
    for name in arguments:
        if name not in parameter_names and repr(name) in str(error):
            return f"{class_name} has no argument `{name}`{suggest_name(name, parameter_names)}"
    return f"{class_name} rejects its `args`: {' '.join(str(error).split())}"


def build_operator(adapter: ModuleType, client: Client) -> Any:
    """Builds the task of the `operator` action, in a dag of its own."""
    request = client.request
    operator_class = import_operator_class(adapter, request["class"])
    arguments = {name: unpack(packed) for name, packed in request["args"].items()}
    dag = adapter.DAG(client.dag_id, schedule=None, params=client.context["params"])
    outlets = [
        adapter.AssetAlias(uri[len(ALIAS_SCHEME) :]) if uri.startswith(ALIAS_SCHEME) else adapter.Asset(uri)
        for uri in request["outlets"]
    ]
    try:
        if is_event_trigger(operator_class):
            task = build_trigger_operator(adapter, operator_class(**arguments), request["task_id"], dag)
        else:
            task = operator_class(task_id=request["task_id"], dag=dag, **arguments)
    except Exception as error:  # noqa: BLE001 - a constructor may raise anything
        raise FatalError(describe_argument_error(operator_class, arguments, error)) from None
    task.outlets = [*task.outlets, *outlets]
    task.retries = request["retries"]
    restrict_rendering(task, arguments)
    task.prepare_template()
    if hasattr(task, "skip_all_except"):
        add_other_tasks(adapter, client, task)
    return task


def add_other_tasks(adapter: ModuleType, client: Client, task: Any) -> None:
    """Adds a placeholder for each other task of dagc's dag, from which an operator selects the tasks to skip."""
    graph = client.get_graph()
    tasks = {}
    for task_id, description in graph.items():
        if description["id"] == client.context["task_id"]:
            tasks[task_id] = task
            continue
        placeholder = adapter.BaseOperator(task_id="placeholder")
        placeholder.task_id = task_id  # dagc allows more characters in an id than the constructor does.
        placeholder.is_teardown = description["is_teardown"]
        task.dag.add_task(placeholder)
        tasks[task_id] = placeholder
    for task_id, description in graph.items():
        for upstream_id in description["upstream"]:
            tasks[upstream_id].downstream_task_ids.add(tasks[task_id].task_id)
            tasks[task_id].upstream_task_ids.add(tasks[upstream_id].task_id)


def describe_import_error(path: str, traceback_text: str) -> str:
    """Reduces the traceback of a file that Airflow could not load to its cause and line."""
    lines = traceback_text.strip().splitlines()
    last_frame_index = max((i for i, line in enumerate(lines) if line.startswith("  File ")), default=-1)
    cause = next((line for line in lines[last_frame_index + 1 :] if not line.startswith(" ")), lines[-1])
    missing_module = re.fullmatch(r"ModuleNotFoundError: No module named '([\w.]+)'", cause)
    if missing_module:
        cause = describe_missing_module(missing_module[1])
    line_numbers = re.findall(rf'File "{re.escape(path)}", line (\d+)', traceback_text)
    return f"cannot load {':'.join([os.path.basename(path), *line_numbers[-1:]])}: {cause}"


def has_empty_intervals(timetable: Any) -> bool:
    """Reports whether timetable is one of Airflow's trigger timetables, with no `interval`."""
    timetable = getattr(timetable, "timetable", timetable)  # An AssetOrTimeSchedule wraps a timetable.
    is_trigger = any(base.__name__.endswith("TriggerTimetable") for base in type(timetable).__mro__)
    # The timetables of the Task SDK have the attribute without the underscore.
    return is_trigger and not getattr(timetable, "_interval", getattr(timetable, "interval", None))


def load_dag(adapter: ModuleType, client: Client) -> Any:
    """Executes the file of the `airflow_task` action, and returns the requested dag."""
    path = client.request["file"]
    if not os.path.isfile(path):
        raise FatalError(f"the Airflow file {path} does not exist")
    # Factories read this through get_parsing_context, to build only the dag that is needed.
    os.environ["_AIRFLOW_PARSING_CONTEXT_DAG_ID"] = client.dag_id
    bag = adapter.DagBag(dag_folder=path, safe_mode=False)
    del os.environ["_AIRFLOW_PARSING_CONTEXT_DAG_ID"]
    if client.dag_id in bag.dags:
        dag = bag.dags[client.dag_id]
        client.has_empty_intervals = has_empty_intervals(dag.timetable)
        client.request["run"] = client.convert_interval(client.request["run"])
        return dag
    for traceback_text in bag.import_errors.values():
        print(traceback_text, file=sys.stderr)
        raise AdapterError(describe_import_error(path, traceback_text))
    suggestion = suggest_name(client.dag_id, bag.dags) or "; set `dag`, or import the file again"
    raise FatalError(f"{os.path.basename(path)} has no dag `{client.dag_id}`{suggestion}")


def select_conf(client: Client, dag: Any, task: Any) -> Record:
    """Returns dag_run.conf. dagc's params include their defaults, which Airflow's conf has only after a manual run."""
    conf = {}
    dag_defaults = dag.params.dump()
    task_defaults = task.params.dump() if hasattr(task.params, "dump") else dict(task.params or {})
    for name, value in client.context["params"].items():
        is_default = value == dag_defaults.get(name)
        is_task_override = task_defaults.get(name, value) != value
        is_implicit = value is None or (is_default and (is_task_override or client.context["run_type"] != "manual"))
        if not (is_implicit and client.request["file"]):
            # dagc sorts the keys of a map, and the file's default has their original order.
            conf[name] = dag_defaults[name] if is_default and isinstance(value, (dict, list)) else value
    return conf
