"""Describes a Python function, or an operator class of the user's, with all that it needs."""
import ast
import collections
import functools
import inspect
import sys
import types

from . import sources, times, uses, values
from .uses import CONTEXT, UNKNOWN


def describe(function, args, kwargs, task=None):
    """Describes a callable. A task's is given the context by name, and a callback is not."""
    preset = {}
    while isinstance(function, functools.partial):
        names = [each.name for each in inspect.signature(function.func).parameters.values() if each.kind == each.POSITIONAL_OR_KEYWORD] if function.args else []
        # Its arguments can go by name, unless the call has more that follow them.
        if function.args and (args or len(function.args) > len(names)):
            break
        preset, function = {**dict(zip(names, function.args)), **function.keywords, **preset}, function.func
    function = getattr(function, "function", function) if "_TaskDecorator" in values.classes(function) else function
    if not inspect.isfunction(function):
        return values.opaque("a callable of type " + type(function).__name__)
    inner = inspect.unwrap(function)
    code = Code(inner.__globals__, task)
    module = sys.modules.get(function.__module__)
    node = uses.definition(inner)
    if getattr(module, function.__name__, None) is function and (node is None or sources.output_path(inner.__globals__)):
        code.refer(function)
    elif node is None:
        return values.opaque("the function %s, whose source is not among the DAG files" % function.__name__)
    elif inner is not function and not getattr(node, "decorator_list", None):
        return values.opaque("the function %s, which is wrapped as the file loads" % function.__name__)
    else:
        code.inline(inner, node)
    if node:
        code.found.update(original=sources.text_of(inner.__code__.co_filename, [node], shim=False), returns=returns(node))
    code.carry_classes([list(args), kwargs, preset, code.bound, [each.default for each in inspect.signature(function).parameters.values()]])
    code.uses.call(inner, args, dict(preset, **kwargs), CONTEXT if task else None)
    code.found.update(
        name="run" if function.__name__ == "<lambda>" else function.__name__, doc=inspect.cleandoc(function.__doc__ or ""),
        params=[parameter(each) for each in inspect.signature(function).parameters.values()], preset=values.fields(preset, values.describe),
        gives_time=times.gives_time(inner, args, dict(preset, **kwargs)),
    )
    return {"kind": "function", "code": code.finish()}


def describe_operator(cls, state):
    scope = vars(sys.modules[cls.__module__])
    if not sources.is_users_class(cls) or scope.get(cls.__name__) is not cls:
        return values.opaque("the operator " + cls.__name__)
    code = Code(scope, None)
    code.found.update(name=cls.__name__, names=[cls.__name__], returns=True, gives_time=False)
    code.slice.need_or_freeze(scope, cls.__name__, [])
    code.carry_classes(state)
    for base in filter(sources.is_users_class, cls.__mro__):
        for name, method in vars(base).items():
            if inspect.isfunction(method):
                code.uses.call(method, [types.SimpleNamespace(**state)] + [CONTEXT] * (name in ("execute", "poke", "choose_branch")), {})
                code.found["gives_time"] |= times.gives_time(method)
    mine = {name for base in filter(sources.is_users_class, cls.__mro__) for name in vars(base)} | set(state)
    for _, statement in code.slice.nodes:
        taken = [node for node in ast.walk(statement) if isinstance(node, ast.Attribute) and sources.dotted(node.value) == "self"]
        mine.update(node.attr for node in taken if isinstance(node.ctx, ast.Store))
        code.uses.parts.update("task." + node.attr for node in taken if node.attr not in mine and getattr(statement, "name", "") in [base.__name__ for base in cls.__mro__])
    code.uses.parts.update("task." + name for name in mine & {"pre_execute", "post_execute", "on_kill"})
    return {"kind": "function", "code": code.finish()}


def parameter(each):
    found = {"name": each.name, "passing": each.kind.name.lower(), "in_context": each.name in uses.context_keys()}
    if each.default is not each.empty:
        found.update(default=values.describe(each.default), computed=not values.source(each.default))
    return found


def own_nodes(node):
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, sources.DEFINITIONS + (ast.Lambda,)):
            yield child
            yield from own_nodes(child)


def returns(node):
    return isinstance(node, ast.Lambda) or any(isinstance(each, ast.Return) and each.value for each in own_nodes(node))


class Code:
    def __init__(self, scope, task):
        self.scope, self.task, self.slice, self.bound, self.inlined = scope, task, sources.Slice(), {}, []
        self.uses = uses.Uses(task.params.dump() if hasattr(getattr(task, "params", None), "dump") else {})
        self.found = {"imports": [], "names": [], "closures": []}

    def refer(self, function):
        """Leaves a function in its own module."""
        statement = ast.ImportFrom(function.__module__, [ast.alias(function.__name__, None)], 0)
        self.found["imports"].append(self.slice.follow(self.scope, statement, statement.names[0], []))

    def inline(self, function, node):
        file = function.__code__.co_filename
        header = "%sdef %s(%s):" % ("async " * isinstance(node, ast.AsyncFunctionDef), getattr(node, "name", "run"), self.signature(function))
        decorators = [each for each in getattr(node, "decorator_list", ()) if not self.is_airflows(each)]
        if isinstance(node, ast.Lambda):
            statements = [ast.Return(node.body)]
            expression = segment(file, node.body)
            body = "return " + ("(%s)" % expression if "\n" in expression else expression)
            indented = "    " + body
        else:
            statements = node.body[1:] if ast.get_docstring(node) is not None else node.body
            body, indented = self.body(file, node, statements)
        if len(statements) == 1 and isinstance(statements[0], ast.Return) and isinstance(statements[0].value, ast.Constant):
            self.found["constant"] = values.describe(statements[0].value.value, self.task)
        self.found.update(body=body, definition="\n".join(["@" + segment(file, each) for each in decorators] + [header, indented]))
        self.take(function, node, [name.id for each in decorators for name in ast.walk(each) if isinstance(name, ast.Name)])
        self.slice.effects(self.scope)
        made = {name for scope, statement in self.slice.nodes if scope is self.scope for name in sources.names_in(statement)}
        special = any(isinstance(each, (ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)) for each in own_nodes(node))
        recursive = function.__name__ in sources.global_names(function.__code__) + list(function.__code__.co_freevars)
        clash = made & set(function.__code__.co_varnames + function.__code__.co_cellvars)
        self.found["flat"] = not (decorators or special or recursive or clash or isinstance(node, ast.AsyncFunctionDef))
        self.found["globals"] = sorted({name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names})

    @staticmethod
    def body(file, node, statements):
        """Returns the statements of a def at the margin, and indented."""
        if not statements:
            return "pass", "    pass"
        if statements[0].lineno == node.lineno:
            text = "; ".join(segment(file, each) for each in statements)
            return text, "    " + text
        lines, first = sources.parse(file)[0], statements[0].lineno
        first = min([first] + [each.lineno for each in getattr(statements[0], "decorator_list", ())])
        while lines[first - 2].strip().startswith("#"):
            first -= 1
        return sources.cut(file, statements, first, statements[0].col_offset), sources.cut(file, statements, first, node.col_offset)

    @staticmethod
    def signature(function):
        """Writes the parameters without annotations. A default that is not plain is passed as an argument."""
        class Written(str):
            __repr__ = str.__str__

        found = inspect.signature(function, follow_wrapped=False)
        bare = [
            each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else Written(values.source(each.default) or "None"))
            for each in found.parameters.values()
        ]
        return str(inspect.Signature(bare))[1:-1]

    def is_airflows(self, decorator):
        while isinstance(decorator, (ast.Call, ast.Attribute)):
            decorator = decorator.func if isinstance(decorator, ast.Call) else decorator.value
        name = getattr(decorator, "id", "")
        value = self.scope.get(name)
        return name not in self.scope or sources.is_airflow(getattr(value, "__module__", None) or type(value).__module__)

    def take(self, function, node, more=()):
        """Adds what a function that is written into the task needs."""
        self.inlined.append(node)
        self.slice.inner_imports(self.scope, node)
        for name, value in uses.closure(function).items():
            self.carry(name, value)
        for name in sources.global_names(function.__code__) + list(more):
            if name == getattr(node, "name", ""):
                continue
            if name == "__file__":
                self.slice.add(self.scope, 0, "", "definition")
                self.found["names"].append(name)
            elif not self.slice.need(self.scope, name, [node]):
                if name in self.scope:
                    self.carry(name, self.scope[name])
            elif name in self.scope and not name.startswith("__"):
                self.found["names"].append(name)

    def carry(self, name, value):
        """Takes a name by its value: a closure's, or that of a variable in a loop that makes tasks."""
        node = uses.definition(value) if inspect.isfunction(value) else None
        part = uses.classify(value)
        if node in self.inlined:
            return
        if isinstance(node, ast.FunctionDef) and value.__globals__ is self.scope and not node.decorator_list:
            header = "def %s(%s):\n" % (name, self.signature(value))
            self.take(value, node)
            self.found["closures"].append(header + self.body(value.__code__.co_filename, node, node.body)[1])
        elif inspect.ismodule(value) or isinstance(part, uses.Part) or getattr(sys.modules.get(getattr(value, "__module__", "")), getattr(value, "__name__", ""), None) is value is not None:
            alias = ast.alias(value.__name__, None if value.__name__ == name else name)
            if not inspect.ismodule(value) and value.__module__ == self.scope["__name__"]:
                self.slice.need_or_freeze(self.scope, value.__name__, [])
                self.found["names"].append(value.__name__)
                self.found["closures"] += ["%s = %s" % (name, value.__name__)] if alias.asname else []
            else:
                statement = ast.Import([alias]) if inspect.ismodule(value) else ast.ImportFrom(value.__module__, [alias], 0)
                self.found["imports"].append(self.slice.follow(self.scope, statement, alias, self.inlined))
        elif sources.builds_graph(value) and hasattr(value, "dag_id"):
            ids = ", ".join("%s=%r" % (key, getattr(value, key)) for key in ("dag_id", "task_id") if hasattr(value, key))
            self.found["imports"].append("from types import SimpleNamespace")
            self.found["closures"].append("%s = SimpleNamespace(%s)" % (name, ids))
        else:
            self.bound[name] = value

    def carry_classes(self, arguments):
        for cls in dict.fromkeys(values.record_classes(arguments)):
            self.carry(cls.__name__, cls)

    def finish(self):
        loads = []
        for scope, statement in self.slice.nodes:
            variables, connections = len(self.uses.variables), len(self.uses.connections)
            self.rest(statement, scope)
            if not isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
                read = {"variables": self.uses.variables[variables:], "connections": self.uses.connections[connections:]}
                loads += [dict(read, module=sources.output_path(scope))] if any(read.values()) else []
        loads += [{"module": module, "imports": [other]} for module, other in sorted(self.slice.links)]
        # A task imports a copy of each global, so it would not see a helper's assignment.
        assigned = {name for _, statement in self.slice.nodes for node in ast.walk(statement) if isinstance(node, ast.Global) for name in node.names}
        self.slice.problems += ["it shares the global `%s` with its helpers" % name for name in sorted(assigned.intersection(self.found["names"]))]
        texts = [each["text"] for each in self.slice.statements.values()] + [self.found.get("definition", "")]
        self.found.update(
            home=sources.output_path(self.scope), bound=values.fields(self.bound, values.describe),
            statements=sorted(self.slice.statements.values(), key=lambda each: (each["module"], each["line"], each["text"])),
            airflow=sorted(self.slice.airflow | self.uses.parts), packages=sorted(self.slice.packages), problems=self.slice.problems,
            pulls=self.uses.pulls, pushes=self.uses.pushes, variables=self.uses.variables, connections=self.uses.connections, conf=self.uses.conf,
            loads=loads, reads_beside=any("__file__" in text for text in texts),
        )
        return self.found

    def rest(self, node, scope):
        """Walks the code that no call was seen to reach."""
        if isinstance(node, ast.ClassDef):
            for child in node.body:
                self.rest(child, scope)
        elif id(node) not in self.uses.visited:
            self.uses.visit(node, collections.ChainMap({}, scope))


@functools.lru_cache(maxsize=None)
def segment(file, node):
    return ast.get_source_segment("\n".join(sources.parse(file)[0]), node)
