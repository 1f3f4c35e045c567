"""Keeps what a file reads while it loads out of its description.

A file that reads a variable, a connection or the environment is loaded again
with a marker in place of each value. If putting the values back gives the first
description, the markers stand for reads at run time. A value that fails this
test shaped the dag: it stays, and is reported as fixed. A sensitive one never
stays: whatever was computed from it is withheld.
"""
import hashlib
import json
import os
import re
import sys

from . import sources

MARKER = re.compile(r"@@dagc[0-9a-f]{12}@@")
SENSITIVE = re.compile(r"secret|passw|passphrase|pwd|token|key|credential|auth|webhook|private|dsn|salt|connection_string|service_account|(\b|_)(pass|pw|pat|creds)(\b|_)", re.I)
HOLDS_SECRET = re.compile(r"://[^\s/@]*:[^\s/@]+@|hooks\.slack\.com/|PRIVATE KEY|(password|pwd|token|secret|key)=", re.I)
MISSING = object()
# What the file was given for each environment variable when it went through them all.
copied = {}
# Whether the file read anything that can differ at its next load.
is_dynamic = False


def failure(error):
    return {"dags": [], "error": error, "reads": {}, "outside": []}


def is_environment(value):
    """Tells whether a value is the process's environment, or holds a copy of it."""
    return isinstance(value, type(os.environ)) or isinstance(value, dict) and bool(copied) and all(name in value for name in copied)


def additions(environment):
    """Returns the variables that the file set in its copy of the environment."""
    given = copied if isinstance(environment, dict) else environment
    return {name: value for name, value in environment.items() if given.get(name, MISSING) != value}


def called_by_user():
    frame = sys._getframe(2)
    while frame.f_globals.get("__name__") in ("os", "posixpath", "_collections_abc", "collections.abc", "pathlib", __name__):
        frame = frame.f_back
    return sources.is_users(frame.f_code.co_filename)


class Reads:
    """Records each read, and answers it with a marker if its group is among the marked."""

    def __init__(self, marked, use_defaults):
        # With use_defaults, a variable that has a default text is treated as undefined.
        self.use_defaults = use_defaults
        self.marked, self.found, self.outside, self.active = marked, {}, set(), True
        # The environment variables that a copy has yet to take, and those that were asked for by name.
        self.copying, self.named = set(), set()
        self.watch_variables()
        self.watch_connections()
        self.watch_settings()
        sys.addaudithook(self.audit)

    def stop(self):
        self.active = False
        for read in self.found.values():
            read["incidental"] = read["kind"] == "environment" and read["name"] not in self.named

    def audit(self, event, args):
        if not self.active:
            return
        if event == "open" and isinstance(args[0], (str, os.PathLike)) and not str(args[0]).endswith((".py", ".pyc")) and (called_by_user() or self.is_users_data(args[0])):
            self.outside.add("the file " + os.path.basename(args[0]))
        elif event == "socket.connect" and self.under_user():
            self.outside.add("the network")
        elif event == "subprocess.Popen" and self.under_user():
            self.outside.add("another program")

    def is_users_data(self, path):
        """Tells whether a library opens a file among the DAG files on behalf of the user's code."""
        return os.path.abspath(path).startswith(sources.ROOT + os.sep) and "__pycache__" not in str(path) and self.under_user()

    @staticmethod
    def under_user():
        frame = sys._getframe(2)
        while frame and not frame.f_globals.get("__name__", "").startswith("airflow."):
            if sources.is_users(frame.f_code.co_filename):
                return True
            frame = frame.f_back
        return False

    def read(self, kind, name, value, path=(), default=None, parsed=False):
        if isinstance(value, (dict, list)):
            self.record(kind, name, None, path, None, parsed)
            items = value.items() if isinstance(value, dict) else enumerate(value)
            inner = {key: self.read(kind, name, item, path + (key,), None, parsed) for key, item in items}
            return inner if isinstance(value, dict) else list(inner.values())
        if not isinstance(value, str) or not value:
            self.record(kind, name, None, path, None, parsed)
            return value
        if not parsed and value.lstrip()[:1] in ("{", "["):
            try:
                data = json.loads(value)
            except ValueError:
                pass
            else:
                inner = self.read(kind, name, data, path + (None,), None, True)
                return value if inner == data else json.dumps(inner)
        marker, group = self.record(kind, name, value, path, default, parsed)
        return marker if group in self.marked else value

    def record(self, kind, name, value, path, default, parsed):
        words = [str(step) for step in path] + ([] if kind == "connection" else [name])
        sensitive = value is not None and bool(SENSITIVE.search(" ".join(words)) or HOLDS_SECRET.search(value) or path == ("uri",))
        marker = "@@dagc%s@@" % hashlib.sha256(repr((kind, name, path, default)).encode()).hexdigest()[:12]
        group = repr((kind, name, sensitive, [step for step in path if isinstance(step, str)]))
        self.found[marker] = {
            "kind": kind, "name": name, "path": list(path), "default": default, "value": value, "sensitive": sensitive, "group": group, "fixed": True,
        }
        return marker, group

    def unwatched(self, function, *args):
        was, self.active = self.active, False
        try:
            return function(*args)
        finally:
            self.active = was

    def watch_variables(self):
        from airflow.models.variable import Variable as stored

        def get(key, default_var=MISSING, deserialize_json=False, default=MISSING):
            default = default_var if default is MISSING else default
            text = self.unwatched(stored.get_variable_from_secrets, key)
            if text is None and default is MISSING:
                raise KeyError("the variable %s is not defined; set AIRFLOW_HOME or AIRFLOW_VAR_%s" % (key, key.upper()))
            plain = default if isinstance(default, str) and not deserialize_json else None
            text = None if self.use_defaults and plain is not None else text
            if text is None and (not plain or plain.lstrip()[:1] in ("{", "[")):
                self.record("variable", key, None, (), None, False)
                return default
            if deserialize_json:
                return self.read("variable", key, json.loads(text), (None,), None, True)
            return self.read("variable", key, plain if text is None else text, (), plain)

        stored.get = staticmethod(get)
        if "airflow.sdk" in sys.modules:
            sys.modules["airflow.sdk"].Variable.get = staticmethod(get)

    def watch_connections(self):
        from airflow.models.connection import Connection

        lookup, reads = Connection.get_connection_from_secrets, self

        class Watched:
            def __init__(self, conn_id):
                self.conn_id, self.real = conn_id, reads.unwatched(lookup, conn_id)

            def get_uri(self):
                return reads.read("connection", self.conn_id, self.real.get_uri(), ("uri",))

            def get_password(self):
                return self.password

            def __getattr__(self, name):
                if name in ("host", "login", "password", "schema"):
                    return reads.read("connection", self.conn_id, getattr(self.real, name), (name,), None, True)
                if name in ("extra", "extra_dejson") and self.real.extra:
                    extra = reads.read("connection", self.conn_id, self.real.extra_dejson, ("extra",), None, True)
                    return json.dumps(extra) if name == "extra" else extra
                if name == "real":
                    raise AttributeError(name)
                reads.record("connection", self.conn_id, None, (), None, False)
                return getattr(self.real, name)

        Connection.get_connection_from_secrets = staticmethod(Watched)
        if "airflow.sdk" in sys.modules:
            sys.modules["airflow.sdk"].Connection.get = staticmethod(Watched)

    def watch_settings(self):
        from airflow.configuration import conf

        get_item, get_names, get_option = type(os.environ).__getitem__, type(os.environ).__iter__, conf.get

        def item(environ, name):
            # A library that reads settings for the file, such as environs, is followed for sensitive names only.
            if not self.active or environ is not os.environ or not (called_by_user() or SENSITIVE.search(name) and self.under_user() and not importing()):
                return get_item(environ, name)
            self.record("environment", name, None, (), None, False)
            if name not in self.copying:
                self.named.add(name)
                return self.read("environment", name, get_item(environ, name))
            self.copying.remove(name)
            copied[name] = self.read("environment", name, get_item(environ, name))
            return copied[name]

        def names(environ):
            if self.active and environ is os.environ and called_by_user():
                self.copying = set(get_names(environ))
                self.outside.add("the whole environment")
            return get_names(environ)

        def option(section, key, *args, **kwargs):
            value = get_option(section, key, *args, **kwargs)
            return self.read("setting", "%s_%s" % (section, key), value) if self.active and called_by_user() else value

        type(os.environ).__getitem__, type(os.environ).__iter__, conf.get = item, names, option


def importing():
    """Tells whether the file's code is waiting for a library to be imported."""
    frame = sys._getframe(2)
    while frame and not sources.is_users(frame.f_code.co_filename):
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False


def describe_apart(load, native_only):
    """Describes a file. load takes the groups of reads to answer with markers."""
    real = load(set())
    reads = real["reads"]
    values = {marker: read["value"] for marker, read in reads.items() if read["value"]}
    secret = {reads[marker]["group"] for marker in values if reads[marker]["sensitive"]}
    others = sorted({reads[marker]["group"] for marker in values} - secret)
    if not native_only:
        # Airflow reads the others again as it runs a task. Only a value in a native task's arguments needs a marker.
        arguments = json.dumps([task["args"] for dag in real["dags"] for task in dag["tasks"]], ensure_ascii=False)
        others = [group for group in others if any(reads[marker]["group"] == group and value in arguments for marker, value in values.items())]
    best, marked = real, set()
    if secret and not real["error"]:
        best, marked = load(secret), secret
        try:
            if best["error"]:
                raise ValueError
            best["dags"] = withhold(best["dags"], real["dags"], values)
        except ValueError:
            names = sorted({read["name"] for read in reads.values() if read["sensitive"]})
            best = failure("its graph or settings depend on the secret in %s, which must not be written out" % ", ".join(names))
    baseline = without_times(best["dags"], values) if others else None
    for groups in [others] + [[group] for group in others if len(others) > 1]:
        if best["error"] or marked >= set(groups):
            continue
        trial = load(marked | set(groups))
        try:
            trial["dags"] = withhold(trial["dags"], real["dags"], values)
        except ValueError:
            continue
        plain = {marker for marker in values if reads[marker]["group"] in groups}
        if not trial["error"] and without_times(trial["dags"], values) == baseline and not misplaced(trial["dags"], plain):
            best, marked = trial, marked | set(groups)
    hidden = [value for marker, value in values.items() if reads[marker]["sensitive"] or best["error"]]
    for value in sorted(hidden, key=len, reverse=True):
        best["error"] = best["error"].replace(value, "***") if len(value) > 3 else best["error"]
    used = set(MARKER.findall(json.dumps(best["dags"])))
    defaults = {marker: reads[marker]["default"] for marker in used & set(reads) if reads[marker]["default"] is not None}
    if defaults:
        # A default is kept only if the file loads with it, and uses it unchanged.
        unset, filled = load(set(), True), {**values, **defaults}
        if unset["error"] or without_times(withhold_or_none(best["dags"], unset["dags"], filled), filled) != without_times(best["dags"], filled):
            for marker in defaults:
                reads[marker]["default"] = None
    for marker, read in list(reads.items()):
        read["fixed"] = read.pop("group") not in marked
        value = read.pop("value")
        if read.pop("incidental") and marker not in used and not (value and read["fixed"]):
            del reads[marker]
    return dict(best, reads=reads)


def fill(text, values):
    return MARKER.sub(lambda match: values.get(match.group(), match.group()), text)


def without_times(found, values):
    """Returns a description with its values put back, less what may come from the clock."""
    if isinstance(found, dict):
        if found.get("kind") in ("time", "clock"):
            return None
        return {fill(key, values): without_times(item, values) for key, item in found.items() if key != "python"}
    if isinstance(found, list):
        return [without_times(item, values) for item in found]
    return fill(found, values) if isinstance(found, str) else found


def withhold(marked, real, values):
    """Returns marked without the values that differ from real by more than their markers."""
    if marked == real or without_times(marked, values) == without_times(real, values):
        return marked
    try:
        if isinstance(marked, dict) and isinstance(real, dict) and marked.keys() == real.keys():
            return {key: withhold(item, real[key], values) for key, item in marked.items()}
        if isinstance(marked, list) and isinstance(real, list) and len(marked) == len(real):
            return [withhold(item, other, values) for item, other in zip(marked, real)]
        raise ValueError
    except ValueError:
        if isinstance(marked, dict) and marked.get("kind") in ("text", "constant", "list", "map", "function"):
            return {"kind": "opaque", "text": "a value that is computed from a secret while the file loads"}
        raise


def withhold_or_none(marked, real, values):
    try:
        return withhold(marked, real, values)
    except ValueError:
        return None


def misplaced(found, markers, allowed=False):
    """Tells whether one of the markers stands where only a constant can."""
    if isinstance(found, list):
        return any(misplaced(item, markers, allowed) for item in found)
    if isinstance(found, dict):
        constant = str(found.get("name")).endswith(("conn_id", "dag_id", "task_id", "method", "python")) or found.get("kind") == "asset"
        return any(misplaced(item, markers, not constant and (allowed or key in ("args", "bound", "own_params", "constructor"))) for key, item in found.items())
    return not allowed and isinstance(found, str) and not markers.isdisjoint(MARKER.findall(found))
