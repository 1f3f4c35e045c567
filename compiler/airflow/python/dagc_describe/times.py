"""Finds the functions that may put a date, a time or a duration in an XCom.

Airflow gives such a value back as it was, and dagc as text. A time is followed
through names, containers, arithmetic and the user's own functions, without
regard to the order of statements. The rows of a database count as holding one.
"""
import ast
import collections
import datetime
import inspect

from . import sources, uses

TYPES = (datetime.date, datetime.time, datetime.timedelta)
MODULES = ("datetime", "pendulum", "dateutil")
# The names, keys and attributes that give a time whatever they belong to.
GIVERS = {*uses.CONTEXT_TIMES, "get_records", "get_first", "fetchall", "fetchmany", "fetchone", "to_datetime", "to_pydatetime", "Timestamp"}
# What a time has that is not one.
PLAIN = {
    "strftime", "isoformat", "format", "ctime", "timestamp", "int_timestamp", "total_seconds", "toordinal", "weekday", "isoweekday", "isocalendar",
    "year", "month", "day", "hour", "minute", "second", "microsecond", "days", "seconds", "microseconds",
}
# The built-in functions whose result holds what their arguments do.
CARRIERS = {"list", "tuple", "set", "dict", "sorted", "reversed", "min", "max", "next", "zip", "enumerate"}


def gives_time(function, args=(), kwargs=None):
    """Tells whether a call may return or push one."""
    flow = Flow()
    return flow.returns(function, [holds_time(each) for each in args], {name: holds_time(each) for name, each in (kwargs or {}).items()}) or flow.pushes


def holds_time(value):
    """Tells whether a value is a time, holds one, or is a module, class or function that makes them."""
    if isinstance(value, (dict, list, tuple)):
        return any(map(holds_time, value.values() if isinstance(value, dict) else value))
    return isinstance(value, TYPES) or makes_times(value.__name__ if inspect.ismodule(value) else value.__module__ if inspect.isclass(value) or inspect.isfunction(value) else "")


def makes_times(module):
    return (module or "").partition(".")[0] in MODULES


class Flow:
    def __init__(self):
        self.pushes, self.answers = False, {}

    def returns(self, function, args, kwargs):
        """Tells whether a function may return a time, given which of its arguments hold one."""
        function = inspect.unwrap(function)
        node, parameters = uses.definition(function), inspect.signature(function).parameters
        given = {name: holds_time(each.default) for name, each in parameters.items()}
        given.update(zip(parameters, args), **kwargs)
        names = {name for name, is_time in given.items() if is_time}
        call = (function, frozenset(names))
        if node and call not in self.answers:
            self.answers[call] = False  # For a call of itself.
            local = dict.fromkeys(function.__code__.co_varnames + function.__code__.co_cellvars)
            self.answers[call] = Body(self, collections.ChainMap(local, uses.closure(function), function.__globals__), names).returns(node)
        return self.answers.get(call, False)


class Body:
    def __init__(self, flow, scope, names):
        # names holds the local ones that may hold a time.
        self.flow, self.scope, self.names = flow, scope, names

    def returns(self, function):
        count = None
        while count != len(self.names):
            count = len(self.names)
            for node in ast.walk(function):
                self.names.update(self.takers(node))
        results = [node.value for node in ast.walk(function) if isinstance(node, (ast.Return, ast.Yield))]
        return any(map(self.is_time, [function.body] if isinstance(function, ast.Lambda) else results))

    def takers(self, node):
        """Returns the names that a node puts a time in, and notes a push of one."""
        targets = []
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return [alias.asname or alias.name.partition(".")[0] for alias in node.names if makes_times(getattr(node, "module", alias.name))]
        if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr)) and self.is_time(node.value):
            targets = getattr(node, "targets", None) or [node.target]
        elif isinstance(node, (ast.For, ast.comprehension)) and self.is_time(node.iter):
            targets = [node.target]
        elif isinstance(node, ast.Call):
            self.is_time(node)  # It may call a function that pushes.
            method, given = getattr(node.func, "attr", ""), any(map(self.is_time, node.args + node.keywords))
            self.flow.pushes |= given and method == "xcom_push"
            targets = [node.func.value] if given and method in ("append", "extend", "insert", "add", "update", "setdefault") else []
        return [each.id for target in targets for each in ast.walk(getattr(target, "value", target)) if isinstance(each, ast.Name)]

    def is_time(self, node):
        if node is None or isinstance(node, (ast.JoinedStr, ast.Compare, ast.Lambda)):
            return False
        if isinstance(node, ast.Name):
            return node.id in self.names or node.id in GIVERS or holds_time(self.scope.get(node.id))
        if isinstance(node, ast.Attribute):
            plain = node.attr in PLAIN or node.attr.endswith("_string")
            return node.attr in GIVERS or not plain and (self.is_time(node.value) or holds_time(self.named(node)))
        if isinstance(node, ast.Subscript):
            return any(getattr(each, "value", None) in uses.CONTEXT_TIMES for each in ast.walk(node.slice)) or self.is_time(node.value)
        if isinstance(node, ast.Call):
            return self.call(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            return False
        # A condition, or the source of a comprehension, is no part of the value.
        return any(self.is_time(child) for child in ast.iter_child_nodes(node) if child is not getattr(node, "test", None) and not isinstance(child, ast.comprehension))

    def call(self, node):
        callee, args = self.named(node.func), [self.is_time(each) for each in node.args]
        kwargs = {each.arg: self.is_time(each.value) for each in node.keywords if each.arg}
        if inspect.isfunction(callee) and uses.definition(inspect.unwrap(callee)):
            return self.flow.returns(callee, args, kwargs)
        if getattr(node.func, "id", "") in CARRIERS or inspect.isclass(callee) and sources.is_users_class(callee):
            return any(args) or any(kwargs.values())
        is_lookup = getattr(node.func, "attr", "") == "get" and any(getattr(key, "value", None) in uses.CONTEXT_TIMES for key in node.args[:1])
        return is_lookup or self.is_time(node.func)

    def named(self, node):
        """Returns what a global name, or a path through modules, stands for, or None."""
        if isinstance(node, ast.Attribute):
            owner = self.named(node.value)
            return vars(owner).get(node.attr) if inspect.ismodule(owner) else None
        return self.scope.get(getattr(node, "id", ""))
