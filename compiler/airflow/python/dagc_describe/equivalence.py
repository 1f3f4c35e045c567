"""Finds the reason why a native translation of a task cannot be proved equivalent, before it is attempted.

Each test accepts only what it recognizes. A reason is a phrase that the report groups tasks by.
"""

from __future__ import annotations

import ast
import functools
import inspect
import logging
import re
from typing import Any

from . import constructors, environment, references, sources, uses, values

EMPTY_OPERATORS = {"EmptyOperator", "DummyOperator"}
# These act on Airflow's own scheduler and web server, which dagc replaces.
APPROVAL_OPERATORS = {"ApprovalOperator", "HITLOperator", "HITLBranchOperator", "HITLEntryOperator"}
SERVICE_OPERATORS = {"TriggerDagRunOperator", "ExternalTaskSensor", "ExternalTaskMarker", *APPROVAL_OPERATORS}
PYTHON_OPERATORS = {
    "PythonOperator",
    "BranchPythonOperator",
    "_PythonDecoratedOperator",
    "_BranchPythonDecoratedOperator",
}
OTHER_OPERATORS = {"BashOperator", "LatestOnlyOperator", "TimeDeltaSensor", "DateTimeSensor", "WaitSensor"}
NATIVE_OPERATORS = EMPTY_OPERATORS | SERVICE_OPERATORS | PYTHON_OPERATORS | OTHER_OPERATORS
JSON_FUNCTIONS = {"str", "int", "float", "bool", "len", "repr"}
# The builtins through which a function reaches names that its source does not show.
REFLECTION = {"eval", "exec", "globals", "__import__", "__file__", "__name__", "importlib"}

# A script that prints one line to stdout, with no trailing whitespace.
LITERAL_ECHO = re.compile(r"echo( \w[\w.:/=,-]*)+")


def find_cause(task: Any, operator_class: type, arguments: dict[str, Any]) -> str:
    """Returns why task needs Airflow, or "" if a native translation may be attempted."""
    name = operator_class.__name__
    if name not in NATIVE_OPERATORS or not sources.is_airflow(operator_class.__module__):
        return name + " has no native equivalent"
    if name in APPROVAL_OPERATORS:
        return ""
    if list_callbacks(task, operator_class):
        return "it has a callback"
    if name in EMPTY_OPERATORS:
        return ""
    if any(constructors.contains_secret(key, value) for key, value in arguments.items()):
        return "an argument may be a secret"
    if name in SERVICE_OPERATORS:
        return ""
    if name in PYTHON_OPERATORS:
        cause = find_function_cause(arguments.get("python_callable"))
        if cause:
            return cause
    if name == "BashOperator" and is_last_line_pulled(task, arguments.get("bash_command")):
        return "its result is read, and Airflow takes it from both stdout and stderr, without trailing whitespace"
    if environment.is_dynamic:
        return "its file reads variables, the environment, other files or the clock as it loads"
    if task.dag.jinja_environment_kwargs or task.dag.render_template_as_native_obj:
        return "its dag changes how Jinja renders"
    return ""


def is_last_line_pulled(task: Any, command: Any) -> bool:
    """Reports whether the XCom of a BashOperator is pulled, and may differ from the output of a `bash` task."""
    is_literal = isinstance(command, str) and LITERAL_ECHO.fullmatch(command)
    return not is_literal and task.task_id in references.list_pulled_ids(task.dag)


def list_callbacks(task: Any, operator_class: type) -> list[str]:
    """Returns the events for which task has a callback that can fire."""
    events = ["execute", "success", "skipped"]
    if operator_class.__name__ not in EMPTY_OPERATORS:
        events += ["failure", "retry"]
    return [event for event in events if getattr(task, f"on_{event}_callback", None)]


def find_function_cause(function: Any) -> str:
    """Returns "" if function depends only on its arguments, on constants and on the standard library."""
    node = uses.definition(function) if inspect.isfunction(function) and inspect.unwrap(function) is function else None
    if node is None:
        return "its callable is not a plain function of the DAG files"
    if function.__closure__:
        return "its function uses variables of an enclosing function"
    cause = find_body_cause(node)
    if cause:
        return cause
    scope = function.__globals__
    for name in sources.global_names(function.__code__):
        if name in REFLECTION or name in scope and not is_portable(scope, name):
            return "its function uses Airflow, a package or other code of the DAG files"
    return ""


@functools.lru_cache(maxsize=None)
def find_body_cause(function: ast.AST) -> str:
    for node in ast.walk(function):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            modules = ["." * node.level + (node.module or "")]
        if not all(sources.is_standard(module.partition(".")[0]) for module in modules):
            return "its function uses Airflow, a package or other code of the DAG files"
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "AIRFLOW_" in node.value:
            return "its function reads Airflow's environment variables"
        if isinstance(node, ast.Constant) and constructors.contains_secret("", node.value):
            return "its function may contain a secret"
    return ""


def is_portable(scope: dict[str, Any], name: str) -> bool:
    """Reports whether the global name has the same value in a process that runs only its own statement."""
    value = scope[name]
    statement = find_only_binding(scope["__file__"], name)
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        module = statement.names[0].name if isinstance(statement, ast.Import) else statement.module
        return bool(module) and bool(sources.is_standard(str(module).partition(".")[0]))
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)) or statement.value is None:
        return False
    if isinstance(value, logging.Logger):
        return bool(re.match(r"Call\(func=Attribute\(value=Name\(id='logging'", ast.dump(statement.value)))
    return not constructors.contains_secret(name, value) and is_literal_of(statement.value, value)


@functools.lru_cache(maxsize=None)
def find_only_binding(file: str, name: str) -> ast.stmt | None:
    statements = [each for each in sources.top_level(sources.parse(file)[1].body) if name in sources.bound_names(each)]
    return statements[0] if len(statements) == 1 else None


def is_literal_of(node: ast.expr, value: Any) -> bool:
    try:
        return bool(values.source(ast.literal_eval(node)) == values.source(value) != "")
    except (ValueError, TypeError):
        return False


def has_literal_default(name: str, value: Any) -> bool:
    """Reports whether the DAG file writes value as a literal default of the param name."""
    return any(is_literal_of(node, value) for node in index_dict_values(sources.DAG_FILE).get(name, ()))


@functools.lru_cache(maxsize=None)
def index_dict_values(file: str) -> dict[Any, list[ast.expr]]:
    """Returns the values of the dict displays in file by key. A call of Param counts as its default."""
    index: dict[Any, list[ast.expr]] = {}
    for node in ast.walk(sources.parse(file)[1]) if file.endswith(".py") else ():
        for key, value in zip(node.keys, node.values) if isinstance(node, ast.Dict) else ():
            candidates = [value]
            if isinstance(value, ast.Call) and sources.dotted(value.func).endswith("Param"):
                candidates = value.args[:1] + [each.value for each in value.keywords if each.arg == "default"]
            index.setdefault(getattr(key, "value", None), []).extend(candidates)
    return index


def returns_json(function: Any, arguments: Any) -> bool:
    """Reports whether each return value of function is certain to be unchanged by JSON with sorted keys."""
    node = uses.definition(function)
    assigned = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    # A method call or an item assignment can put any value into an argument.
    assigned.update(
        name for each in ast.walk(node) if isinstance(each, ast.stmt) for name in sources.changed_names(each)
    )
    parameters = inspect.signature(function).parameters.values()
    defaults = [each.default for each in parameters if each.default is not each.empty]
    json_names = {each.name for each in parameters} - assigned if is_json_argument([arguments, defaults]) else set()
    results = [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
    return all(is_json(each, json_names) for each in ([node.body] if isinstance(node, ast.Lambda) else results))


def is_json_argument(value: Any) -> bool:
    if type(value) is list:
        return all(map(is_json_argument, value))
    return "XComArg" in values.classes(value) or bool(values.survives_json(value))


def is_json(node: ast.expr | None, json_names: set[str]) -> bool:
    children: list[ast.expr]
    if node is None or isinstance(node, (ast.JoinedStr, ast.Compare)):
        return True
    if isinstance(node, ast.Constant):
        return bool(values.survives_json(node.value))
    if isinstance(node, ast.Name):
        return node.id in json_names
    if isinstance(node, ast.Call):
        name = sources.dotted(node.func)
        return name in JSON_FUNCTIONS or name == "sum" and all(is_json(each, json_names) for each in node.args)
    if isinstance(node, ast.Dict):
        keys = [key.value for key in node.keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
        if len(keys) != len(node.keys) or keys != sorted(keys):
            return False
        children = node.values
    elif isinstance(node, ast.List):
        children = node.elts
    elif isinstance(node, ast.IfExp):
        children = [node.body, node.orelse]
    elif isinstance(node, ast.BinOp) and not isinstance(node.op, (ast.BitOr, ast.Pow)):
        children = [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        children = [node.operand]
    else:
        return False
    return all(is_json(child, json_names) for child in children)
