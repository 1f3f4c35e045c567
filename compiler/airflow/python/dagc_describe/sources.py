"""Finds the statements of the user's modules that a function needs.

Their text is kept as written, except that `from airflow… import` names the shim.
"""
import __future__
import ast
import builtins
import dis
import functools
import importlib
import importlib.util
import inspect
import os
import re
import sys
import sysconfig
import tokenize

ROOT = DAG_FILE = ""
STANDARD = sysconfig.get_path("stdlib")
SHIM = "airflow_shim"
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
GRAPH = {"DAG", "BaseOperator", "AbstractOperator", "XComArg", "TaskGroup", "_TaskDecorator", "TaskDecoratorCollection", "_TaskGroupFactory"}


@functools.lru_cache(maxsize=None)
def is_users(file):
    if not file or file.startswith("<") or os.path.dirname(file) == os.path.dirname(__file__):
        return False
    inside = os.path.relpath(file, ROOT) if file.startswith(ROOT + os.sep) else file
    return not re.search(r"(site|dist)-packages", inside) and not inside.startswith(STANDARD)


def is_users_class(cls):
    return is_users(getattr(sys.modules.get(cls.__module__), "__file__", ""))


def is_airflow(module):
    return (module or "").partition(".")[0] == "airflow"


@functools.lru_cache(maxsize=None)
def parse(file):
    """Returns a file's lines and its syntax tree."""
    with tokenize.open(file) as source:
        text = source.read()
    return text.split("\n"), ast.parse(text)


def text_of(file, nodes, shim=True):
    """Returns the lines of some statements, moved to the margin. Strings keep their own lines as they are."""
    lines, _ = parse(file)
    first = min([nodes[0].lineno] + [decorator.lineno for decorator in getattr(nodes[0], "decorator_list", ())])
    while first > 1 and re.match(r" {%d}#" % nodes[0].col_offset, lines[first - 2]):
        first -= 1
    return cut(file, nodes, first, nodes[0].col_offset, shim)


def cut(file, nodes, first, margin, shim=True):
    lines, _ = parse(file)
    kept, imports = set(), set()
    for node in (inner for node in nodes for inner in ast.walk(node)):
        if isinstance(node, (ast.Constant, ast.JoinedStr)):
            kept.update(range(node.lineno + 1, node.end_lineno + 1))
        elif shim and isinstance(node, ast.ImportFrom) and is_airflow(node.module):
            imports.add(node.lineno)
    out = []
    for number in range(first, nodes[-1].end_lineno + 1):
        line = lines[number - 1] if number in kept else re.sub(r"^[ \t]{0,%d}" % margin, "", lines[number - 1])
        out.append(re.sub(r"from\s+airflow[\w.]*", "from " + SHIM, line) if number in imports else line)
    return "\n".join(out)


@functools.lru_cache(maxsize=None)
def statement_at(file, line):
    if not os.path.isfile(file):
        return ""
    around = [node for node in ast.walk(parse(file)[1]) if isinstance(node, ast.stmt) and not hasattr(node, "body") and node.lineno <= line <= node.end_lineno]
    return text_of(file, around[-1:], shim=False) if around else ""


def reads_clock(node):
    """Tells whether the code that builds a dag asks for the time, other than for a start_date."""
    if isinstance(node, (ast.FunctionDef, ast.Lambda)) and not re.search(r"(id|attr)='(dag|DAG|task_group)'", ast.dump(node)):
        return False
    if isinstance(node, ast.FunctionDef) and not any("id='task'" in ast.dump(each) for each in node.decorator_list):
        return any(map(reads_clock, node.body))
    if isinstance(node, (ast.FunctionDef, ast.Lambda)) or getattr(node, "arg", "") == "start_date":
        return False
    if isinstance(node, ast.Dict):
        return any(reads_clock(value) for key, value in zip(node.keys, node.values) if getattr(key, "value", "") != "start_date")
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("now", "utcnow", "today") or any(map(reads_clock, ast.iter_child_nodes(node)))


@functools.lru_cache(maxsize=None)
def global_names(code):
    names = [each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    for constant in code.co_consts:
        if inspect.iscode(constant):
            names += global_names(constant)
    return list(dict.fromkeys(names))


@functools.lru_cache(maxsize=None)
def names_in(statement):
    flags = __future__.annotations.compiler_flag
    names = global_names(compile(ast.Module([statement], []), "", "exec", flags, dont_inherit=True))
    # An annotated assignment records its annotation in one of these.
    names = [name for name in names if name not in ("__annotations__", "__conditional_annotations__")]
    for field in statement.body if isinstance(statement, ast.ClassDef) else ():
        if isinstance(field, ast.AnnAssign):
            names += [node.id for node in ast.walk(field.annotation) if isinstance(node, ast.Name)]
    return names


dump = functools.lru_cache(maxsize=None)(ast.dump)


def top_level(body):
    for statement in body:
        if isinstance(statement, ast.With) and re.search(r"dag|group", dump(statement.items[0]), re.I):
            yield from top_level(statement.body)
        elif not (isinstance(statement, ast.If) and re.search("TYPE_CHECKING|'__main__'", dump(statement.test))):
            yield statement


def bindings(node):
    """Yields each name that a statement sets in its own scope, with the node that does it."""
    if isinstance(node, DEFINITIONS):
        yield node.name, node
    elif isinstance(node, (ast.Import, ast.ImportFrom)):
        for alias in node.names:
            yield alias.asname or alias.name.partition(".")[0], node
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id, node
    elif not isinstance(node, (ast.Lambda, ast.comprehension)):
        for child in ast.iter_child_nodes(node):
            yield from bindings(child)


@functools.lru_cache(maxsize=None)
def bound_names(statement):
    return dict(bindings(statement))


def changed_names(statement):
    """Yields the names at the root of `a.b(…)`, `a[b] = …` and `a(…)`."""
    if isinstance(statement, DEFINITIONS):
        return
    targets = [target for target in getattr(statement, "targets", [getattr(statement, "target", None)]) if isinstance(target, (ast.Attribute, ast.Subscript))]
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        targets = [statement.value.func]
    for node in targets:
        while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
            node = node.func if isinstance(node, ast.Call) else node.value
        if isinstance(node, ast.Name):
            yield node.id
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.stmt):
            yield from changed_names(child)


def builds_graph(value):
    kinds = value.__mro__ if inspect.isclass(value) else type(value).__mro__
    return any(cls.__name__ in GRAPH and is_airflow(cls.__module__) for cls in kinds)


@functools.lru_cache(maxsize=None)
def users_module(name):
    """Returns the module of that name if it is the user's own."""
    try:
        top = importlib.util.find_spec(name.partition(".")[0])
        places = [top.origin] if top and top.has_location else list(top.submodule_search_locations or ()) if top else []
        return importlib.import_module(name) if places and is_users(places[0]) else None
    except (ImportError, ValueError):
        return None


def output_path(scope):
    """Returns where a module is written. It is "" for the DAG file itself."""
    if scope["__file__"] == DAG_FILE and scope["__name__"].startswith("unusual_prefix"):
        return ""
    return scope["__name__"].replace(".", "/") + ("/__init__.py" if "__path__" in scope else ".py")


class Slice:
    """Collects statements, by the globals of the module that has them."""

    def __init__(self):
        self.statements, self.nodes, self.seen, self.airflow, self.packages, self.problems = {}, [], set(), set(), set(), []
        # Pairs of a module and one that it imports.
        self.links = set()

    def add(self, scope, line, text, kind):
        self.statements[output_path(scope), line, text] = {"module": output_path(scope), "line": line, "text": text, "role": kind}

    def origins(self, scope, name):
        """Returns the statements that make a global, or None if only its value can be carried over."""
        body = list(top_level(parse(scope["__file__"])[1].body))
        found = [each for each in body if name in bound_names(each)]
        if found and not inspect.ismodule(scope.get(name)) and not callable(scope.get(name)):
            found = [each for each in body if each in found or name in changed_names(each)]
        if not found:
            stars = [each for each in body if isinstance(each, ast.ImportFrom) and each.names[0].name == "*"]
            return [each for each in stars if hasattr(sys.modules.get(absolute(scope, each)), name)][-1:] or None
        for index, each in enumerate(found):
            imports = [node for bound, node in bindings(each) if bound == name and isinstance(node, ast.ImportFrom) and is_airflow(node.module)]
            if imports:
                found[index] = imports[0]
            elif not isinstance(each, DEFINITIONS) and (isinstance(each, (ast.For, ast.While)) or any(builds_graph(scope.get(used)) for used in names_in(each))):
                return None
        return found

    def need(self, scope, name, users):
        """Adds what makes a global. users holds the nodes that mention it. It returns False if no statement does."""
        if name in ("__name__", "__file__", "__doc__") or name not in scope and hasattr(builtins, name):
            return True
        origins = self.origins(scope, name)
        for statement in origins or ():
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                for alias in statement.names:
                    if alias.name == "*" or name == (alias.asname or alias.name.partition(".")[0]):
                        self.add(scope, statement.lineno, self.follow(scope, statement, ast.alias(name, None) if alias.name == "*" else alias, users), "import")
            else:
                self.take(scope, statement)
        return origins is not None

    def take(self, scope, statement):
        if id(statement) in self.seen:
            return
        self.seen.add(id(statement))
        self.nodes.append((scope, statement))
        needs_module = isinstance(statement, DEFINITIONS) or "__file__" in names_in(statement)
        self.add(scope, statement.lineno, text_of(scope["__file__"], [statement]), "definition" if needs_module else "value")
        self.inner_imports(scope, statement)
        own = dict(bindings(statement))
        for name in names_in(statement):
            if name in scope and not (name in own and isinstance(own[name], (ast.Import, ast.ImportFrom))):
                self.need_or_freeze(scope, name, [statement])

    def need_or_freeze(self, scope, name, users):
        from . import values

        if self.need(scope, name, users):
            return
        if values.source(scope.get(name, self)) and not any(values.record_classes(scope[name])):
            self.add(scope, 0, "%s = %s" % (name, values.source(scope[name])), "value")
        else:
            self.problems.append("a helper uses `%s`, which exists only while Airflow loads the file" % name)

    def effects(self, scope):
        """Adds the statements that prepare the process, such as load_dotenv() or os.environ[…] = …."""
        if id(scope) in self.seen:
            return
        self.seen.add(id(scope))
        body = list(top_level(parse(scope["__file__"])[1].body))
        foreign = {
            name for each in body if isinstance(each, (ast.Import, ast.ImportFrom)) for name, _ in bindings(each)
            if not is_airflow(getattr(each, "module", name)) and not users_module(absolute(scope, each) if isinstance(each, ast.ImportFrom) else each.names[0].name)
        }
        for each in body:
            logs = isinstance(each, ast.Expr) and re.search(r"attr='(debug|info|warning|error|basicConfig|path)'|id='pprint'", ast.dump(getattr(each.value, "func", each)))
            if isinstance(each, (ast.Expr, ast.Assign)) and foreign & set(changed_names(each)) and not logs and not any(builds_graph(scope.get(name)) for name in names_in(each)):
                self.take(scope, each)

    def inner_imports(self, scope, node):
        for statement in ast.walk(node):
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                for alias in statement.names:
                    self.follow(scope, statement, alias, [node])

    def follow(self, scope, statement, alias, users):
        """Adds what an import takes from the user's modules, and returns a statement for that one name."""
        is_from = isinstance(statement, ast.ImportFrom)
        module = absolute(scope, statement) if is_from else alias.name
        named = alias.name + (" as " + alias.asname if alias.asname else "")
        if is_airflow(module):
            self.airflow.add(alias.name)
            return "from %s import %s" % (SHIM, named)
        found = users_module(module)
        inner = is_from and found and hasattr(found, "__path__") and users_module(module + "." + alias.name)
        self.links.update((output_path(scope), output_path(vars(each))) for each in (found, inner) if getattr(each, "__file__", None))
        if not found:
            if not is_standard(module.partition(".")[0]):
                self.packages.add(module.partition(".")[0])
        elif is_from and not (inner and getattr(found, alias.name, inner) is inner):
            self.from_module(found, [alias.name])
        else:
            self.from_module(inner or found, attributes(users, alias.asname or alias.name))
        return "from %s import %s" % (module, named) if is_from else "import " + named

    def from_module(self, module, names):
        """Adds some names of a module; all of it for None, or if it stands alone."""
        scope = vars(module)
        if not scope.get("__file__"):
            return
        self.add(scope, 0, "", "value")
        self.effects(scope)
        body = parse(scope["__file__"])[1].body
        for name in [name for each in top_level(body) for name, _ in bindings(each) if name in scope] if names is None else names:
            if name != "annotations":
                self.need_or_freeze(scope, name, body)


def absolute(scope, statement):
    return importlib.util.resolve_name("." * statement.level + (statement.module or ""), scope.get("__package__"))


@functools.lru_cache(maxsize=None)
def is_standard(name):
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return bool(spec) and (not spec.has_location and spec.origin is not None or (spec.origin or "").startswith(STANDARD) and "-packages" not in spec.origin)


def dotted(node):
    if isinstance(node, ast.Attribute):
        return dotted(node.value) + "." + node.attr
    return getattr(node, "id", "?")


def attributes(users, name):
    """Returns the attributes that some code takes from a module, or None if it passes the module on."""
    nodes = [node for user in users for node in ast.walk(user)]
    taken = [node.attr for node in nodes if isinstance(node, ast.Attribute) and dotted(node.value) == name]
    return taken if len(taken) == sum(dotted(node) == name for node in nodes if isinstance(node, (ast.Name, ast.Attribute))) else None
