"""Describes the values that operators are given, with Jinja parsed and XComs named."""
import collections.abc
import dataclasses
import datetime
import enum
import functools
import math
import os
import sys

from . import sources
from .environment import MARKER, is_environment

recent_dates = set()
template_environments = {}


def distrust_recent_dates():
    """Makes a task's text opaque if it holds a date that the file may have just taken from the clock."""
    for days in range(-8, 2):
        day = datetime.date.today() + datetime.timedelta(days)
        recent_dates.update(day.strftime(layout) for layout in ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y_%m_%d"))


def classes(value):
    return airflow_bases(type(value))


@functools.lru_cache(maxsize=None)
def airflow_bases(kind):
    return {cls.__name__ for cls in kind.__mro__ if cls.__module__.startswith("airflow")}


def template_environment(dag):
    if id(dag) not in template_environments:
        template_environments[id(dag)] = dag.get_template_env()
    return template_environments[id(dag)]


def opaque(what):
    return {"kind": "opaque", "text": what}


def fields(mapping, describe):
    return [{"name": str(name), "value": describe(item)} for name, item in mapping.items()]


def describe_trigger(trigger: object) -> dict:
    """Describes the trigger of an AssetWatcher by the class and arguments that Airflow's triggerer would build it from."""
    try:
        class_path, arguments = trigger.serialize()  # type: ignore[attr-defined]
    except Exception as error:  # noqa: BLE001 - a provider's trigger may raise anything
        return opaque("its trigger cannot be serialized: %s" % error)
    return {"kind": "trigger", "text": class_path, "fields": fields(arguments, describe)}


def describe(value, templater=None):
    """Describes a value. With a templater, which is a task, its strings are Jinja."""
    names = classes(value)

    def inner(item):
        return describe(item, templater)

    if "PlainXComArg" in names:
        return {"kind": "xcom", "text": value.operator.task_id, "key": value.key}
    if names & {"ZipXComArg", "ConcatXComArg"} and classes(getattr(value, "fillvalue", None)) >= ({"ArgNotSet"} if "ZipXComArg" in names else set()):
        return {"kind": "zip" if "ZipXComArg" in names else "concat", "items": [inner(arg) for arg in value.args]}
    if "XComArg" in names:
        return opaque("an XCom that passes through map(), or zip() with a fill value")
    if "DagParam" in names:
        return {"kind": "param", "text": value._name}
    if "MappedArgument" in names:
        return {"kind": "element", "text": value._key}
    if "LiteralValue" in names:
        return describe(value.value)
    if "ArgNotSet" in names:
        return {"kind": "unset"}
    if "ObjectStoragePath" in names:
        return opaque("an ObjectStoragePath")
    if names & {"Asset", "Dataset"}:
        watchers = {watcher.name: watcher.trigger for watcher in getattr(value, "watchers", None) or ()}
        return {"kind": "asset", "text": value.uri, "key": getattr(value, "name", ""), "fields": fields(watchers, describe_trigger)}
    if names & {"AssetAll", "DatasetAll", "AssetAny", "DatasetAny"} and not any("Alias" in name for name in names):
        return {"kind": "all" if names & {"AssetAll", "DatasetAll"} else "any", "items": [inner(item) for item in value.objects]}
    if names & {"AssetAlias", "DatasetAlias", "_DatasetAliasCondition"}:
        return {"kind": "alias", "text": value.name}
    if "AssetUriRef" in names:
        return {"kind": "asset", "text": value.uri}
    if isinstance(value, enum.Enum):
        return inner(value.value)
    if isinstance(value, str):
        return text(str(value), templater)
    if value is None or isinstance(value, (bool, int)) and abs(value) < 2**63 or isinstance(value, float) and math.isfinite(value):
        return {"kind": "constant", "constant": value}
    if isinstance(value, datetime.timedelta):
        return {"kind": "duration", "constant": round(value.total_seconds() * 1e6)}
    if isinstance(value, datetime.datetime):
        return {"kind": "time", "text": datetime.datetime.isoformat(value), "python": "" if value.tzinfo else source(value)}
    if isinstance(value, datetime.time):
        return {"kind": "clock", "text": datetime.time.isoformat(value.replace(tzinfo=None), "seconds"), "python": source(value)}
    if isinstance(value, (datetime.date, os.PathLike)):
        return dict(text(str(value), None), python=source(value))
    if is_environment(value):
        return opaque("the whole environment of the process that loaded the file")
    if isinstance(value, collections.abc.Mapping):
        found = {"kind": "map", "fields": fields(value, inner)}
    elif isinstance(value, (list, tuple, range, set, frozenset)):
        found = {"kind": "list", "items": [inner(item) for item in (sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value)]}
    else:
        return dict(opaque("a value of type " + type(value).__name__), python=source(value))
    code = "" if survives_json(value) else source(value)
    return found if templater and ("{{" in code or "{%" in code) else dict(found, python=code)


def survives_json(value):
    """Tells whether Python code gets the same value back from dagc, whose maps are sorted."""
    if isinstance(value, dict):
        return all(isinstance(key, str) for key in value) and list(value) == sorted(value) and all(map(survives_json, value.values()))
    if type(value) is list:
        return all(map(survives_json, value))
    return value is None or isinstance(value, (str, int, float))


def record_fields(value):
    """Returns the arguments that make a dataclass or a named tuple again, if the user's module has its class."""
    cls = type(value)
    if not sources.is_users_class(cls) or getattr(sys.modules[cls.__module__], cls.__name__, None) is not cls:
        return None
    if dataclasses.is_dataclass(cls) and not hasattr(cls, "__post_init__") and all(each.init for each in dataclasses.fields(cls)):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(cls)}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else None


def record_classes(value):
    """Yields the classes that the source of a value names."""
    found = record_fields(value)
    if found is not None:
        yield type(value)
        value = found
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple, set, frozenset)) else ():
        yield from record_classes(item)


def source(value):
    """Returns Python that makes a plain value, or "" for any other."""
    found = record_fields(value)
    if found is not None:
        parts = [source(item) and "%s=%s" % (name, source(item)) for name, item in found.items()]
        return "%s(%s)" % (type(value).__name__, ", ".join(parts)) if all(parts) else ""
    if value is None or type(value) in (bool, int, bytes, range) or type(value) is float and math.isfinite(value):
        return repr(value)
    if type(value) is str:
        return "" if MARKER.search(value) else repr(value)
    if isinstance(value, datetime.timedelta):
        return '__import__("datetime").timedelta(seconds=%r)' % value.total_seconds()
    for cls in datetime.datetime, datetime.date, datetime.time:
        if isinstance(value, cls):
            return '__import__("datetime").%s.fromisoformat(%r)' % (cls.__name__, cls.isoformat(value))
    if type(value).__module__.startswith("pathlib") and source(str(value)):
        return '__import__("pathlib").Path(%r)' % str(value)
    if type(value) is dict:
        parts, form = [source(key) and source(item) and "%s: %s" % (source(key), source(item)) for key, item in value.items()], "{%s}"
    elif type(value) in (list, tuple, set, frozenset):
        parts = [source(item) for item in (value if type(value) in (list, tuple) else sorted(value, key=repr))]
        form = {list: "[%s]", tuple: "(%s,)" if len(value) == 1 else "(%s)"}.get(type(value), type(value).__name__ + "([%s])")
    else:
        return ""
    return form % ", ".join(parts) if all(parts) else ""


def text(string, templater):
    found = {"kind": "text", "text": string}
    if templater is None:
        return found
    if any(date in string for date in recent_dates):
        return opaque("a date that was read from the clock as the file loaded; use `ds`")
    jinja = template_environment(templater.dag)
    try:
        if string.endswith(tuple(templater.template_ext)):
            found.update(file=string, text=jinja.loader.get_source(jinja, string)[0])
        if any(opening in found["text"] for opening in (jinja.variable_start_string, jinja.block_start_string, jinja.comment_start_string)):
            found["jinja"] = [tree(node, jinja) for node in jinja.parse(found["text"]).body]
            found["text"] = found["text"] if found["jinja"] else ""
    except Exception as error:
        return opaque("a template that Jinja cannot read (%s: %s)" % (type(error).__name__, error))
    return found


def tree(node, jinja, depth=0):
    """Writes a node of Jinja's syntax tree. A constant `include` is followed."""
    from jinja2.nodes import Const, Include, Node

    if isinstance(node, Include) and isinstance(node.template, Const) and depth < 20:
        body = jinja.parse(jinja.loader.get_source(jinja, node.template.value)[0]).body
        return {"type": "Scope", "children": {"body": [tree(child, jinja, depth + 1) for child in body]}}
    found = {"type": type(node).__name__, "children": {}}
    for field, item in node.iter_fields():
        if isinstance(item, (Node, list)):
            found["children"][field] = [tree(child, jinja, depth) for child in (item if isinstance(item, list) else [item]) if isinstance(child, Node)]
        elif field in ("name", "attr", "key", "op", "data"):
            found["name"] = item
        elif field == "value":
            found["value"] = describe(item)
    return found
