"""Finds the names that tasks read from outside their arguments, in the text of the files that a load used."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterator
from typing import Any

from . import sources, values

STORED_NAME = re.compile(r"\bAIRFLOW_(?:VAR|CONN)_[A-Z0-9_]*[A-Z0-9]\b")
CONF_KEY = re.compile(r"""(?:dag_run\.conf|\.conf or \{\}\))(?:\.get\(|\[)\s*\\?["']([A-Za-z_]\w*)\\?["']""")
XCOM_PULL = re.compile(r"xcom_pull\(([^)]*)")
QUOTED_ID = re.compile(r"""["']([\w.-]+)\\?["']""")
# The results of list_pulled_ids, by DAG file and dag id.
pulled_ids_by_dag: dict[tuple[str, str], set[str]] = {}


def read_user_modules() -> list[str]:
    """Returns the text of each of the user's modules that is loaded."""
    files = {vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__")}
    return [
        "\n".join(sources.parse(file)[0])
        for file in files
        if isinstance(file, str) and file.endswith(".py") and sources.is_users(file)
    ]


def iterate_pulled_ids(value: Any) -> Iterator[str]:
    """Yields the ids of the tasks that the XComArgs and the calls of xcom_pull in value reference."""
    if isinstance(value, str):
        for arguments in XCOM_PULL.findall(value):
            yield from QUOTED_ID.findall(arguments)
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iterate_pulled_ids(item)
    elif "XComArg" in values.classes(value):
        yield from (operator.task_id for operator, _ in value.iter_references())


@functools.lru_cache(maxsize=None)
def list_ids_pulled_by_code(_dag_file: str) -> frozenset[str]:
    """Returns the task ids that the loaded modules pull by name. _dag_file is the key of the cache."""
    return frozenset(iterate_pulled_ids(read_user_modules()))


def list_pulled_ids(dag: Any) -> set[str]:
    """Returns the ids of the tasks whose XComs the code or the arguments of dag's tasks pull by name."""
    key = sources.DAG_FILE, dag.dag_id
    if key not in pulled_ids_by_dag:
        arguments = []
        for task in dag.tasks:
            if "MappedOperator" in values.classes(task):
                arguments += [task.partial_kwargs, getattr(task, "op_kwargs_expand_input", task.expand_input).value]
            else:
                arguments += [vars(task).get(name) for name in task.template_fields]
        pulled_ids_by_dag[key] = {*iterate_pulled_ids(arguments), *list_ids_pulled_by_code(sources.DAG_FILE)}
    return pulled_ids_by_dag[key]


def find_references(dags: Any) -> dict[str, list[str]]:
    """Returns the AIRFLOW_VAR_ and AIRFLOW_CONN_ variables, and the keys of conf, that dags may read."""
    texts = read_user_modules()
    for task in (task for dag in dags for task in dag.tasks):
        fields = [vars(task).get(name) for name in task.template_fields] if hasattr(task, "__dict__") else []
        texts += [str(field) for field in fields if isinstance(field, (str, list, dict))]
    text = "\n".join(texts)
    return {"stored_names": sorted(set(STORED_NAME.findall(text))), "conf_keys": sorted(set(CONF_KEY.findall(text)))}
