"""Converts Python annotations to types of the .dag language.

Annotations are read as syntax, since many name classes that are imported only for type checkers.
"""

from __future__ import annotations

import ast
import inspect
from typing import Any, Dict

# A type in the JSON form of dagc's IR.
DagType = Dict[str, Any]

ANY: DagType = {"kind": "any"}
SCALAR_KINDS = {
    "str": "string",
    "int": "int",
    "float": "float",
    "bool": "bool",
    "timedelta": "duration",
    "datetime": "time",
    "DateTime": "time",
}
LIST_NAMES = {"list", "List", "Sequence", "Iterable", "Collection", "MutableSequence"}
MAP_NAMES = {"dict", "Dict", "Mapping", "MutableMapping"}


def parse_annotation(annotation: Any) -> ast.expr:
    """Returns the syntax tree of an annotation, or that of `Any` if it has none."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    try:
        return ast.parse(text, mode="eval").body
    except SyntaxError:
        return ast.Name("Any")


def get_name(node: ast.expr) -> str:
    """Returns the unqualified name of the class that node refers to."""
    if isinstance(node, ast.Subscript):
        return get_name(node.value)
    if isinstance(node, ast.Constant) and node.value is None:
        return "None"
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def list_type_arguments(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.Subscript):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def list_alternatives(node: ast.expr) -> list[ast.expr]:
    """Returns the members of a union, or node alone."""
    if isinstance(node, ast.BinOp):
        return list_alternatives(node.left) + list_alternatives(node.right)
    if get_name(node) not in ("Union", "Optional"):
        return [node]
    members = [member for argument in list_type_arguments(node) for member in list_alternatives(argument)]
    return [*members, ast.Constant(None)] if get_name(node) == "Optional" else members


def is_callable(node: ast.expr) -> bool:
    """Reports whether the annotation accepts nothing but a function, or None."""
    return {get_name(member) for member in list_alternatives(node)} - {"None"} == {"Callable"}


def convert_annotation(node: ast.expr) -> DagType:
    """Returns the narrowest type that accepts all the plain data that the annotation does."""
    # ArgNotSet is the class of Airflow's sentinel default.
    members = [member for member in list_alternatives(node) if get_name(member) != "ArgNotSet"]
    types = [convert_member(member) for member in members if get_name(member) != "None"]
    if not types or any(other != types[0] for other in types) or types[0] == ANY:
        return ANY
    return {**types[0], "optional": len(types) < len(members)}


def convert_member(node: ast.expr) -> DagType:
    name = get_name(node)
    arguments = list_type_arguments(node)
    if name in SCALAR_KINDS:
        return {"kind": SCALAR_KINDS[name]}
    if name in LIST_NAMES:
        return {"kind": "list", "elem": convert_annotation(arguments[0]) if arguments else ANY}
    if name in MAP_NAMES:
        return {"kind": "map", "elem": convert_annotation(arguments[-1]) if arguments else ANY}
    values = [getattr(argument, "value", None) for argument in arguments]
    if name == "Literal" and all(isinstance(value, str) for value in values):
        return {"kind": "enum", "values": values}
    return ANY
