"""Describes the operator classes of some modules as JSON, from their signatures and docstrings."""

from __future__ import annotations

import ast
import importlib
import inspect
import json
import math
import pkgutil
import re
import sys
import textwrap
from types import ModuleType
from typing import Any

from .annotations import convert_annotation, is_callable, parse_annotation

PARAMETER_DOC = re.compile(r"^:param (?:\S+ )?(\w+):(.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
# The `operator` action passes these itself.
RESERVED_PARAMETERS = {"task_id", "dag"}


def main(report_path: str, *module_names: str) -> None:
    import airflow

    if airflow.__version__.startswith("2."):
        base_operator = importlib.import_module("airflow.models").BaseOperator
    else:
        base_operator = importlib.import_module("airflow.sdk").BaseOperator
    warnings: list[str] = []
    classes: dict[type, str] = {}
    for module_name in module_names:
        for module in import_modules(module_name, warnings):
            for name, cls in list_operator_classes(module, base_operator):
                classes.setdefault(cls, f"{module.__name__}.{name}")
    operators = []
    for cls, class_path in classes.items():
        parameters = list_parameters(cls, base_operator)
        functions = [each["name"] for each in parameters if each["is_callable"] and each["is_required"]]
        if functions:
            warnings.append(f"{class_path} is left out: its argument `{functions[0]}` is a Python function")
            continue
        summary = inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split("\n:")[0]
        data_parameters = [each for each in parameters if not each["is_callable"]]
        operators.append({"class_path": class_path, "doc": " ".join(summary.split()), "parameters": data_parameters})
    with open(report_path, "w", encoding="utf-8") as report:
        json.dump({"operators": operators, "warnings": warnings}, report)


def describe_import_error(module_name: str, error: Exception) -> str:
    return f"cannot import {module_name}: {type(error).__name__}: {' '.join(str(error).split())}"


def import_modules(module_name: str, warnings: list[str]) -> list[ModuleType]:
    """Returns the module and its submodules. A submodule that cannot be imported adds a line to warnings."""
    try:
        modules = [importlib.import_module(module_name)]
    except Exception as error:  # noqa: BLE001 - a module may raise anything.
        sys.exit(describe_import_error(module_name, error))
    for module in modules:
        for submodule in pkgutil.iter_modules(getattr(module, "__path__", []), module.__name__ + "."):
            if submodule.name.endswith(".__main__"):
                continue
            try:
                modules.append(importlib.import_module(submodule.name))
            except Exception as error:  # noqa: BLE001 - a module may raise anything.
                warnings.append(describe_import_error(submodule.name, error))
    return modules


def list_operator_classes(module: ModuleType, base_operator: Any) -> list[tuple[str, Any]]:
    """Returns the public, executable operator classes that module defines or lists in `__all__`."""
    return [
        (name, cls)
        for name, cls in vars(module).items()
        if inspect.isclass(cls)
        and base_operator in getattr(cls, "__mro__", ())
        and (cls.__module__ == module.__name__ or name in vars(module).get("__all__", ()))
        and not name.startswith("_")
        and not inspect.isabstract(cls)
        and inspect.unwrap(vars(module)[name].execute) is not inspect.unwrap(base_operator.execute)
    ]


def is_plain(value: Any) -> bool:
    """Reports whether value reaches an operator unchanged through dagc, whose maps are sorted."""
    if type(value) is dict:
        return all(type(key) is str for key in value) and list(value) == sorted(value) and is_plain([*value.values()])
    if type(value) is list:
        return all(map(is_plain, value))
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is int:
        return value.bit_length() < 64
    return value is None or type(value) in (bool, str)


def parse_constructor(constructor: Any) -> Any:
    """Returns the syntax tree of a constructor, or that of an empty one if its source is unavailable."""
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(constructor))).body[0]
    except (OSError, TypeError, SyntaxError):
        return ast.parse("def __init__(self): pass").body[0]


def list_computed_defaults(constructor: ast.FunctionDef) -> set[str]:
    """Returns the parameters whose default is not a literal, and so may depend on the environment."""
    arguments = constructor.args
    pairs = [*zip(reversed(arguments.args), reversed(arguments.defaults))]
    keyword_pairs = [(argument, node) for argument, node in zip(arguments.kwonlyargs, arguments.kw_defaults) if node]
    return {
        argument.arg
        for argument, default in pairs + keyword_pairs
        if any(isinstance(node, (ast.Call, ast.Name)) for node in ast.walk(default))
    }


def list_parameters(cls: type, base_operator: Any) -> list[dict[str, Any]]:
    """Describes the parameters of cls, with those of the base classes to which it forwards **kwargs."""
    docs: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        docs.update(PARAMETER_DOC.findall(inspect.cleandoc(base.__doc__ or "")))
    parameters = []
    # The names that a subclass declares, or passes to its base class itself.
    bound_names = set(RESERVED_PARAMETERS)
    # The strings in the constructors of subclasses, as in kwargs.setdefault("name", value).
    intercepted_names: set[Any] = set()
    # BaseOperator's parameters are keys in dagc, and it forwards none to the classes that follow it.
    for base in cls.__mro__[: cls.__mro__.index(base_operator)]:
        if "__init__" not in vars(base):
            continue
        constructor = vars(base)["__init__"]
        syntax = parse_constructor(constructor)
        unknown_defaults = intercepted_names | list_computed_defaults(syntax)
        signature = list(inspect.signature(constructor).parameters.values())[1:]
        for parameter in signature:
            name = parameter.name
            if name in bound_names or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                continue
            bound_names.add(name)
            annotation = parse_annotation(parameter.annotation)
            description = {
                "name": name,
                "doc": " ".join(docs.get(name, "").replace("(templated)", "").split()),
                "type": convert_annotation(annotation),
                "is_callable": is_callable(annotation),
                "is_required": parameter.default is parameter.empty and name not in intercepted_names,
            }
            # Jinja renders a default only if the argument is not passed.
            is_template = isinstance(parameter.default, str) and re.search(r"\{[{%]", parameter.default)
            if is_plain(parameter.default) and not is_template and name not in unknown_defaults:
                description["default"] = parameter.default
            parameters.append(description)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature):
            break
        for node in ast.walk(syntax):
            if isinstance(node, ast.Constant):
                intercepted_names.add(node.value)
            elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "__init__":
                bound_names.update(keyword.arg for keyword in node.keywords if keyword.arg)
    return parameters
