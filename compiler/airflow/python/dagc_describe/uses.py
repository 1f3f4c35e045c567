"""Finds what a function asks of Airflow: context, XComs, variables and connections.

It walks the code without running it, and follows constants through local names
and calls of the user's own functions. A name that it cannot work out is None.
"""
import ast
import collections
import dataclasses
import datetime
import functools
import inspect
import os
import types

from . import sources
from .environment import MARKER

UNKNOWN = object()
# Something of Airflow's, such as "ti" or "Variable".
Part = collections.namedtuple("Part", "name")
CONTEXT = Part("context")
# The parts whose own attributes are checked, by the names that lead to them.
PARTS = {"ti": "ti", "task_instance": "ti", "dag_run": "dag_run", "dag": "dag", "task": "task", "macros": "macros", "conf": "conf"}
CONTEXT_TIMES = ("logical_date", "execution_date", "next_execution_date", "data_interval_start", "data_interval_end")
PARTS.update(dict.fromkeys(CONTEXT_TIMES, "pendulum"))
DEFAULT_CONNECTIONS = {"PostgresHook": "postgres_default", "MySqlHook": "mysql_default", "SqliteHook": "sqlite_default"}


def is_plain(value):
    if isinstance(value, (list, tuple)):
        return not isinstance(value, Part) and all(map(is_plain, value))
    return value is None or isinstance(value, int) or isinstance(value, str) and not MARKER.search(value) and "{{" not in value


def name_of(value):
    return value if isinstance(value, str) and is_plain(value) else None


def classify(value):
    """Returns the Part that a value of Airflow's is, or else the value."""
    if inspect.ismodule(value):
        return Part(value.__name__.rpartition(".")[2]) if sources.is_airflow(value.__name__) else value
    if inspect.isclass(value) and sources.is_users_class(value) or inspect.isfunction(value) and sources.is_users(value.__code__.co_filename):
        return value
    if (inspect.isclass(value) or inspect.isfunction(value)) and sources.is_airflow(value.__module__):
        return Part(value.__name__)
    return value


class Uses:
    def __init__(self, params):
        self.params, self.parts, self.pulls, self.pushes, self.variables, self.connections, self.conf = params, set(), [], [], [], [], []
        self.visited, self.depth = set(), 0

    def function(self, node, scope, known):
        """Walks a def or a lambda, whose parameters and free variables have the known values."""
        self.visited.add(id(node))
        local = {name: UNKNOWN for statement in node.body for name, _ in sources.bindings(statement)} if isinstance(node.body, list) else {}
        for arg in ast.walk(node.args):
            if isinstance(arg, ast.arg):
                local[arg.arg] = CONTEXT if arg.arg == "context" else Part("ti") if arg.arg in ("ti", "task_instance") else UNKNOWN
        local.update({name: value for name, value in known.items() if value is not UNKNOWN or name not in local})
        counts = collections.Counter(name for statement in (node.body if isinstance(node.body, list) else ()) for name, _ in sources.bindings(statement))
        counts.update(arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg))
        varying = {name for name, count in counts.items() if count > 1}
        local.update({name: UNKNOWN for name in varying if not isinstance(local[name], Part)}, **{"<varying>": varying})
        results = [self.visit(statement, collections.ChainMap(local, scope)) for statement in (node.body if isinstance(node.body, list) else [node.body])]
        return results[-1] if sum(isinstance(each, ast.Return) for each in ast.walk(node)) == 1 else UNKNOWN

    def visit(self, node, scope):
        method = getattr(self, "visit_" + type(node).__name__, None)
        if method:
            return method(node, scope)
        for child in ast.iter_child_nodes(node):
            self.visit(child, scope)
        return UNKNOWN

    def visit_FunctionDef(self, node, scope):
        self.function(node, scope, {})
        return UNKNOWN

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_Constant(self, node, scope):
        return node.value

    def visit_Name(self, node, scope):
        return classify(scope.get(node.id, UNKNOWN))

    def visit_Return(self, node, scope):
        return self.visit(node.value, scope) if node.value else None

    def visit_List(self, node, scope):
        return [self.visit(item, scope) for item in node.elts]

    visit_Tuple = visit_List

    def visit_JoinedStr(self, node, scope):
        parts = [self.visit(part, scope) for part in node.values]
        return "".join(map(str, parts)) if is_plain(parts) else UNKNOWN

    def visit_FormattedValue(self, node, scope):
        value = self.visit(node.value, scope)
        return value if node.conversion == -1 and not node.format_spec else UNKNOWN

    def visit_BinOp(self, node, scope):
        left, right = self.visit(node.left, scope), self.visit(node.right, scope)
        return left + right if isinstance(node.op, ast.Add) and name_of(left) and name_of(right) else UNKNOWN

    def visit_BoolOp(self, node, scope):
        found = [self.visit(value, scope) for value in node.values]
        return next((value for value in reversed(found) if isinstance(value, Part)), UNKNOWN)

    def visit_IfExp(self, node, scope):
        found = [self.visit(child, scope) for child in (node.test, node.body, node.orelse)]
        return found[1] if isinstance(found[1], Part) else UNKNOWN

    def visit_Assign(self, node, scope):
        value = self.visit(node.value, scope) if node.value else UNKNOWN
        for target in getattr(node, "targets", None) or [node.target]:
            if not isinstance(target, ast.Name):
                self.visit(target, scope)
            elif isinstance(value, Part) or target.id not in scope.get("<varying>", ()):
                scope[target.id] = value
        return UNKNOWN

    visit_AnnAssign = visit_Assign

    def visit_For(self, node, scope):
        items = self.visit(node.iter, scope)
        known = isinstance(node.target, ast.Name) and isinstance(items, (list, tuple)) and is_plain(items) and 0 < len(items) <= 50
        for item in items if known else [UNKNOWN]:
            scope.update({name: item for name, _ in sources.bindings(node.target)})
            for statement in node.body + node.orelse:
                self.visit(statement, scope)
        return UNKNOWN

    def visit_comprehended(self, node, scope):
        inner = scope.new_child({name: UNKNOWN for each in node.generators for name, _ in sources.bindings(each.target)})
        for child in ast.iter_child_nodes(node):
            self.visit(child, inner)
        return UNKNOWN

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_comprehended

    def visit_ImportFrom(self, node, scope):
        module = None if node.level else sources.users_module(node.module)
        for alias in node.names:
            scope[alias.asname or alias.name] = Part(alias.name) if sources.is_airflow(node.module) else getattr(module, alias.name, UNKNOWN)
        return UNKNOWN

    def visit_Attribute(self, node, scope):
        owner = self.visit(node.value, scope)
        if not isinstance(owner, Part):
            if sources.builds_graph(owner) and not inspect.isclass(owner) and hasattr(owner, "dag_id"):
                owner = Part("task" if hasattr(owner, "task_id") else "dag")
                self.parts.add("%s.%s" % (owner.name, node.attr if node.attr in ("task_id", "dag_id") else node.attr + " of the file's own object"))
                return UNKNOWN
            return classify(inspect.getattr_static(owner, node.attr, UNKNOWN)) if inspect.ismodule(owner) or isinstance(owner, types.SimpleNamespace) or dataclasses.is_dataclass(owner) else UNKNOWN
        if owner.name in ("context", "conf") or owner.name == "pendulum" and hasattr(datetime.datetime, node.attr) or "." in owner.name:
            return Part(owner.name + "." + node.attr) if node.attr == "get" and "." not in owner.name else UNKNOWN
        self.parts.add(owner.name + "." + node.attr)
        return Part(PARTS.get(node.attr, owner.name + "." + node.attr))

    def visit_Subscript(self, node, scope):
        index = node.slice.value if type(node.slice).__name__ == "Index" else node.slice
        return self.item(self.visit(node.value, scope), self.visit(index, scope))

    def item(self, owner, key):
        if owner is CONTEXT and name_of(key):
            self.parts.add("context." + key)
            return self.params if key == "params" else Part(PARTS[key]) if key in PARTS and key != "conf" else UNKNOWN
        if isinstance(owner, Part) and owner.name == "conf":
            self.conf.append(name_of(key))
        elif isinstance(owner, dict) and name_of(key):
            return self.item(CONTEXT, key) if isinstance(owner, Keywords) and key not in owner and key in context_keys() else owner.get(key, UNKNOWN)
        return UNKNOWN

    def visit_Call(self, node, scope):
        callee, attribute = self.visit(node.func, scope), getattr(node.func, "attr", "")
        args = [self.visit(arg, scope) for arg in node.args]
        kwargs = {keyword.arg: self.visit(keyword.value, scope) for keyword in node.keywords}
        spread = kwargs.pop(None, None)

        def given(position, name, default=None):
            return args[position] if position < len(args) else kwargs.get(name, default if spread is None else UNKNOWN)

        # The old way, operator.xcom_pull(context, …), has the context first.
        if attribute in ("xcom_pull", "xcom_push") and (args[:1] and isinstance(args[0], (Part, Keywords))):
            args = args[1:]
        if attribute == "xcom_pull":
            ids = given(0, "task_ids")
            foreign = given(1, "dag_id") is not None or bool({"run_id", "include_prior_dates"} & set(kwargs))
            self.parts.update(["ti.xcom_pull from another dag or run"] if foreign else [], ["ti.xcom_pull"])
            ids = [""] if ids is None else ids if isinstance(ids, (list, tuple)) and is_plain(ids) else [ids]
            key = given(2, "key", "return_value")
            self.pulls += [{"task": name_of(each), "key": name_of(key)} for each in ids]
        elif attribute == "xcom_push":
            self.parts.add("ti.xcom_push")
            self.pushes.append(name_of(given(0, "key")))
        elif attribute == "get" and args and isinstance(self.visit(node.func.value, scope), dict):
            return self.item(self.visit(node.func.value, scope), args[0])
        elif isinstance(callee, Part):
            return self.call_part(callee.name, given, kwargs)
        elif inspect.isfunction(callee) and self.depth < 8:
            return self.call(callee, args, kwargs, spread)
        return UNKNOWN

    def call_part(self, name, given, kwargs):
        if name in ("context.get", "conf.get"):
            return self.item(CONTEXT if name == "context.get" else Part("conf"), given(0, ""))
        if name == "get_current_context":
            return CONTEXT
        if name == "Variable.get":
            self.variables.append(name_of(given(0, "key")))
        elif name.endswith((".get_connection", "Connection.get", ".get_connection_from_secrets")):
            self.connections.append(name_of(given(0, "conn_id")))
            return Part("Connection")
        elif "." not in name and name.endswith(("Hook", "Operator")):
            ids = [value for key, value in kwargs.items() if key.endswith("conn_id")] or [given(0, "", DEFAULT_CONNECTIONS.get(name, UNKNOWN))]
            self.connections += [name_of(each) for each in ids]
            return Part(name)
        return UNKNOWN

    def call(self, function, args, kwargs, spread=None):
        function = inspect.unwrap(function)
        node = definition(function)
        if node is None:
            return UNKNOWN
        self.depth += 1
        known = dict(closure(function), **self.bind(function, args, kwargs, spread))
        result = self.function(node, function.__globals__, known)
        self.depth -= 1
        return result

    def bind(self, function, args, kwargs, spread):
        """Gives each parameter its value. A spread context fills those that are left, as Airflow does."""
        known, args, kwargs = {}, list(args), dict(spread if isinstance(spread, Keywords) else {}, **kwargs)
        with_context = spread is CONTEXT or isinstance(spread, Keywords)
        for name, each in inspect.signature(function).parameters.items():
            if each.kind == each.VAR_KEYWORD:
                known[name] = Keywords(kwargs) if with_context else kwargs
            elif each.kind == each.VAR_POSITIONAL:
                known[name], args = UNKNOWN, []
            elif args and each.kind != each.KEYWORD_ONLY:
                known[name] = args.pop(0)
            elif name in kwargs:
                known[name] = kwargs.pop(name)
            elif with_context and name in context_keys():
                known[name] = self.item(CONTEXT, name)
            else:
                known[name] = UNKNOWN if each.default is each.empty or spread is not None and not with_context else each.default
        return known


class Keywords(dict):
    """The **kwargs of a task's function: its own arguments, and the context."""


def context_keys():
    try:
        from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS
    except ImportError:
        from airflow.utils.context import KNOWN_CONTEXT_KEYS
    return KNOWN_CONTEXT_KEYS


def closure(function):
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            pass
    return found


@functools.lru_cache(maxsize=None)
def definition(function):
    """Returns the def or lambda of one of the user's functions, or None."""
    code = function.__code__
    if not sources.is_users(code.co_filename) or not os.path.isfile(code.co_filename):
        return None
    found = []
    for node in ast.walk(sources.parse(code.co_filename)[1]):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)) and getattr(node, "name", "<lambda>") == code.co_name:
            if code.co_firstlineno == min([node.lineno] + [decorator.lineno for decorator in getattr(node, "decorator_list", ())]):
                found.append(node)
    if len(found) > 1:  # Lambdas on one line.
        compiled = [compile(ast.Expression(node), "", "eval").co_consts[0] for node in found]
        found = [node for node, other in zip(found, compiled) if getattr(other, "co_code", None) == code.co_code and (other.co_consts, other.co_names) == (code.co_consts, code.co_names)]
    return found[0] if found else None
