"""Records the constructor call of each operator, and tests whether plain data can repeat it."""

from __future__ import annotations

import datetime
import functools
import inspect
import math
import re
import sys
from types import CodeType
from typing import Any

from . import sources, values

SECRET_NAME = re.compile(
    r"(secret|passw(or)?d|passphrase|pwd|token|(api|access|private|secret)_?key|credentials?|authorization|webhook)"
    r"(?!\w*(conn_id|_name|_path|_file))",
    re.IGNORECASE,
)
SECRET_TEXT = re.compile(
    r"://[^\s/@]*:[^\s/@]+@|hooks\.slack\.com/|PRIVATE KEY|Bearer \w"
    r"|(passw(or)?d|pwd|token|secret|(api|access|secret)[_-]?key)\s*=\s*['\"]?\w|--(password|token) ['\"]?\w",
    re.IGNORECASE,
)
JINJA = re.compile(r"\{[{%#]")
# An operator whose code has one of these names depends on its dag, which the `operator` action does not load.
# The dag's timetable determines the start of the data interval, and its file the defaults of params.
DAG_NAMES = {
    "dag",
    "data_interval_start",
    "get_dag",
    "get_template_env",
    "inlets",
    "outlets",
    "owner",
    "params",
    "prev_data_interval_start_success",
    "render_template",
    "render_template_fields",
    "task_group",
    "upstream_list",
    "upstream_task_ids",
}
# The arguments of BaseOperator that affect execution and are not keys of dagc.
XCOM_ARGUMENTS = {"do_xcom_push", "multiple_outputs"}
# The keyword arguments of each operator by its id. The operator is kept so that its id is not reused.
calls: dict[int, tuple[Any, dict[str, Any]]] = {}


@functools.lru_cache(maxsize=None)
def get_base_operator() -> Any:
    return sys.modules.get("airflow.sdk", sys.modules["airflow.models"]).BaseOperator


def record_calls() -> None:
    def construct(cls: type, *args: Any, **kwargs: Any) -> Any:
        operator = type.__call__(cls, *args, **kwargs)
        if not args:
            calls[id(operator)] = operator, kwargs
        return operator

    def get_signature(cls: Any) -> inspect.Signature:
        signature = inspect.signature(cls.__init__)
        return signature.replace(parameters=list(signature.parameters.values())[1:])

    metaclass: Any = type(get_base_operator())
    metaclass.__call__ = construct
    # Airflow selects default_args by the signature of the class, which would otherwise be that of construct.
    metaclass.__signature__ = property(get_signature)


@functools.lru_cache(maxsize=None)
def list_base_names() -> frozenset[str]:
    """Returns the parameters and attributes that every operator has."""
    base = get_base_operator()
    names = {*inspect.signature(base.__init__).parameters, *vars(base(task_id="base"))}
    return frozenset(names | {"_dag", "_log", "task_group", "start_date", "end_date"}) - XCOM_ARGUMENTS


def get_arguments(operator: Any, parameters: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the arguments of operator's class, with those from default_args, or None if they are unknown."""
    if id(operator) not in calls:
        return None
    explicit = calls[id(operator)][1]
    defaults = {**operator.dag.default_args, **operator.task_group.default_args, **(explicit.get("default_args") or {})}
    arguments = {name: value for name, value in defaults.items() if name in parameters or name in XCOM_ARGUMENTS}
    arguments.update(explicit)
    return {name: value for name, value in arguments.items() if name not in list_base_names()}


def contains_secret(name: str, value: Any) -> bool:
    """Reports whether value, which is stored under name, is or contains text that looks like a secret."""
    if isinstance(value, dict):
        return any(contains_secret(f"{name} {key}", item) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        # In a command line, the preceding word names the value.
        flags = [each if isinstance(each, str) and each.startswith("-") else "" for each in ["", *value]]
        return any(contains_secret(f"{name} {flag}", item) for flag, item in zip(flags, value))
    return isinstance(value, str) and bool(value and SECRET_NAME.search(name) or SECRET_TEXT.search(value))


def is_plain(value: Any) -> bool:
    """Reports whether value reaches an operator unchanged through dagc, whose maps are sorted."""
    if type(value) is dict:
        return all(type(key) is str for key in value) and list(value) == sorted(value) and is_plain([*value.values()])
    if type(value) is list:
        return all(map(is_plain, value))
    if type(value) is float:
        return math.isfinite(value) and not value.is_integer()
    return value is None or type(value) in (bool, int, str, datetime.timedelta)


def list_strings(value: Any) -> list[str]:
    if isinstance(value, (dict, list, tuple)):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in list_strings(item)]
    return [value] if isinstance(value, str) else []


def replace_templates(value: Any) -> Any:
    """Returns value with a placeholder for each string that contains Jinja."""
    if isinstance(value, dict):
        return {key: replace_templates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_templates(item) for item in value]
    return "rendered" if isinstance(value, str) and JINJA.search(value) else value


def collect_names(member: Any, visited: set[CodeType]) -> set[Any]:
    """Returns the names and constants in a function, in its nested functions, and in the user's that it references."""
    function = inspect.unwrap(getattr(member, "fget", None) or getattr(member, "func", member))
    code = getattr(function, "__code__", None)
    if code is None or code in visited:
        return set()
    visited.add(code)
    names: set[Any] = set()
    pending = [code]
    while pending:
        code = pending.pop()
        names.update(code.co_names + code.co_consts)
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    referenced = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [each for each in referenced if inspect.ismodule(each)]
    referenced += [vars(module).get(name) for module in modules for name in names]
    for helper in referenced:
        if inspect.isfunction(helper) and sources.is_users(helper.__code__.co_filename):
            names |= collect_names(helper, visited)
    return names


@functools.lru_cache(maxsize=None)
def is_standalone(cls: type) -> bool:
    """Reports whether cls can be imported by its name, and works without its dag."""
    module = sys.modules.get(cls.__module__)
    if getattr(module, cls.__name__, None) is not cls or getattr(module, "__file__", None) == sources.DAG_FILE:
        return False
    for base in cls.__mro__:
        if base.__name__ == "LatestOnlyOperator":  # It reads the timetable.
            return False
        if base in get_base_operator().__mro__ or base.__name__ in ("BaseSensorOperator", "SkipMixin", "BranchMixIn"):
            continue
        for name, member in vars(base).items():
            names = {name, *collect_names(member, set())}
            if DAG_NAMES & names or {"dag_run", "conf"} <= names:
                return False
    return True


def is_reproducible(operator: Any, arguments: dict[str, Any]) -> bool:
    """Reports whether calling the class with arguments, once they are rendered, gives the rendered operator.

    It makes that call with a placeholder for each template, and compares the attributes.
    """
    cls: Any = type(operator)
    if not is_standalone(cls) or not all(map(is_plain, arguments.values())) or contains_secret("", arguments):
        return False
    if operator.inlets or operator.dag.jinja_environment_kwargs or operator.dag.render_template_as_native_obj:
        return False
    templated = {name for name in arguments if name in operator.template_fields}
    rendered = {name: replace_templates(value) if name in templated else value for name, value in arguments.items()}
    if any(getattr(operator, name) != arguments[name] for name in templated):
        return False
    try:
        copy = cls(task_id=operator.task_id, **rendered)
        expected = {**vars(operator), **{name: rendered[name] for name in templated}}
        actual = dict(vars(copy))
        copy.prepare_template()
        names = {*actual, *expected} - list_base_names()
        if vars(copy) != actual or any(actual.get(name) != expected.get(name) for name in names):
            return False
    except Exception:  # noqa: BLE001 - A constructor may reject a placeholder with any exception.
        return False
    fields = [getattr(copy, name) for name in copy.template_fields]
    # Airflow would read a template file, and Jinja would drop a final newline.
    suffixes = (*operator.template_ext, "\n")
    return not JINJA.search(repr([fields, rendered])) and not any(t.endswith(suffixes) for t in list_strings(fields))


def describe_arguments(operator: Any, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "value": values.describe(value, operator if name in operator.template_fields else None)}
        for name, value in arguments.items()
    ]
