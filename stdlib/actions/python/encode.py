# Writes a return value as JSON. A value can be of a module's class only if the
# task has imported that module, so nothing is imported to find out.
import sys

CONTROL_ESCAPES = {code: "\\u%04x" % code for code in range(32)}


def quote(text: str) -> str:
    text = str.replace(text, "\\", "\\\\").replace('"', '\\"')
    return '"' + (text if text.isprintable() else text.translate(CONTROL_ESCAPES)) + '"'


class Unfit(Exception):
    path = ""


def is_a(value, module, *names):
    return isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in names))


def encode(value, want, depth):
    if isinstance(value, str):
        return quote(value)
    if value is None or value is True or value is False:
        return "null" if value is None else "true" if value else "false"
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float):
        if value - value != 0:
            raise Unfit("%r is not a finite number" % value)
        return float.__repr__(value)
    if depth > 200:
        raise Unfit("it holds itself, or is nested more than 200 levels deep")
    is_dict = isinstance(value, dict)
    if not is_dict and (not isinstance(value, (list, tuple)) or hasattr(value, "_asdict")):
        return encode(simpler(value, want.get("kind")), want, depth + 1)
    elem, texts = want.get("elem", {}), []
    fields = {field["name"]: field["type"] for field in want.get("fields", ())}
    try:
        for key, item in value.items() if is_dict else enumerate(value):
            text = encode(item, fields.get(key, elem), depth + 1)
            texts.append(encode_key(key) + ":" + text if is_dict else text)
    except Unfit as unfit:
        unfit.path = "[%r]%s" % (key, unfit.path[:200])
        raise
    return ("{%s}" if is_dict else "[%s]") % ",".join(texts)


def encode_key(key):
    text = encode(key, {"kind": "string"}, 0)
    if text[0] in "[{":
        raise Unfit("a %s cannot be a key" % type(key).__name__)
    return text if text[0] == '"' else quote(text)


def simpler(value, kind):
    if is_a(value, "datetime", "date", "time"):
        return value.isoformat()
    if is_a(value, "datetime", "timedelta"):
        return "%dus" % ((value.days * 86400 + value.seconds) * 10**6 + value.microseconds)
    if is_a(value, "decimal", "Decimal"):
        if kind in ("string", "secret"):
            return format(value, "f")
        if kind == "float" or not value.is_finite():
            return float(value)
        if value == int(value) and -(2**63) <= value < 2**63:
            return int(value)
        return float(value) if type(value)(repr(float(value))) == value else format(value, "f")
    if is_a(value, "enum", "Enum"):
        return value.value
    if is_a(value, "os", "PathLike") or is_a(value, "uuid", "UUID"):
        return str(value)
    if isinstance(value, (set, frozenset)):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if hasattr(type(value), "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in sys.modules["dataclasses"].fields(value)}
    for method in "_asdict", "model_dump", "tolist":
        if hasattr(type(value), method):
            return getattr(value, method)()
    from collections import abc

    if isinstance(value, abc.Mapping) or is_a(value, "sqlite3", "Row"):
        return dict(value)
    if isinstance(value, (bytes, bytearray)):
        raise Unfit("bytes cannot be an output; decode them, or write them to a file and return its path")
    if isinstance(value, (abc.Sequence, abc.Iterator, abc.MappingView)):
        return list(value)
    raise Unfit("a value of type %s cannot be an output; return dicts, lists, strings, numbers, bools or dates" % type(value).__name__)


def reply(value, want):
    try:
        text = encode(value, want, 0)
        text.encode()
        return "=" + text
    except UnicodeEncodeError:
        return "E\nthe return value holds a string that is not valid Unicode"
    except Unfit as unfit:
        return "E\nthe return value%s: %s" % (unfit.path and " at " + unfit.path, unfit)
