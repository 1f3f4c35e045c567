"""Finds syntax errors and missing modules in the code of tasks, without importing or executing any of it.

It reads a JSON list of inspections from stdin, and prints a JSON list of findings as its last line.
"""

from __future__ import annotations

import ast
import functools
import json
import os
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


def find_installed_spec(name: str) -> ModuleSpec | None:
    for finder in sys.meta_path:
        spec = finder.find_spec(name, None)
        if spec:
            return spec
    return None


def find_module(name: str, import_dirs: list[str]) -> tuple[bool, list[str]]:
    """Returns whether the module may exist, and the local source files that importing it executes."""
    top_name, *child_names = name.split(".")
    if top_name == "__main__":
        return True, []
    spec = PathFinder.find_spec(top_name, import_dirs)
    is_local = True
    if not (spec and spec.has_location):
        installed_spec = find_installed_spec(top_name)
        if installed_spec:
            if spec and not installed_spec.has_location:
                return True, []  # A namespace package may have parts in both.
            spec = installed_spec
            is_local = False
    files = []
    while spec:
        if is_local and spec.origin and spec.origin.endswith(".py"):
            files.append(spec.origin)
        # An installed package may create submodules when it is imported, as `os` does. Airflow's providers are files.
        has_static_children = is_local or not spec.origin or name.startswith("airflow.providers.")
        if not child_names or not has_static_children:
            return True, files
        spec = PathFinder.find_spec(child_names.pop(0), list(spec.submodule_search_locations or []))
    return False, files


def walk_unconditional_imports(node: ast.AST, function_name: str) -> Iterator[ast.Import | ast.ImportFrom]:
    """Yields the imports that are not in an `if`, a guarded `try`, or a function other than function_name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.Import, ast.ImportFrom)):
            yield child
        elif isinstance(child, FUNCTION_NODES):
            if child.name == function_name:
                yield from walk_unconditional_imports(child, "")
        elif not (isinstance(child, (ast.If, ast.expr)) or hasattr(child, "cases") or may_catch_errors(child)):
            yield from walk_unconditional_imports(child, function_name)


def may_catch_errors(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return any("suppress" in ast.dump(item) for item in node.items)
    return bool(getattr(node, "handlers", None))


def may_define(tree: ast.AST, name: str) -> bool:
    for node in ast.walk(tree):
        names = {getattr(node, attribute, None) for attribute in ("name", "asname", "id")}
        if names & {name, "*", "__getattr__", "globals"}:
            return True
    return False


def modifies_search_path(tree: ast.AST) -> bool:
    return any(
        isinstance(node, ast.Attribute)
        and (getattr(node.value, "id", ""), node.attr) in {("sys", "path"), ("sys", "modules"), ("site", "addsitedir")}
        for node in ast.walk(tree)
    )


@functools.lru_cache(maxsize=None)
def parse_file(path: str) -> ast.Module:
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    compile(tree, path, "exec", dont_inherit=True)
    return tree


def parse_body(body: str, parameters: list[str]) -> ast.Module:
    """Compiles body as that of a function, as a try does."""
    tree = ast.parse(body)
    module = ast.parse(f"def task({','.join(parameters)}): pass")
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef)
    function.body = tree.body or function.body
    compile(module, "<body>", "exec", dont_inherit=True)
    return tree


class Inspector:
    """Collects the findings of one inspection. The path of the task's body is the empty string."""

    def __init__(self, inspection: dict[str, Any]) -> None:
        self.inspection = inspection
        self.checks_modules: bool = inspection["checks_modules"]
        self.findings: list[dict[str, Any]] = []
        self.visited_paths: set[str] = set()

    def add_finding(self, kind: str, message: str, **location: object) -> None:
        if kind != "module" or self.checks_modules:
            self.findings.append({"kind": kind, "message": message, **location})

    def inspect_task(self) -> None:
        if self.inspection["body"]:
            self.inspect_source("")
        if self.inspection["file"]:
            self.inspect_source(self.inspection["file"])
        if self.inspection["callable"]:
            self.inspect_callable(self.inspection["callable"])
        for name in self.inspection["modules"]:
            self.inspect_module(name, "", {"name": name})

    def inspect_callable(self, target: str) -> None:
        module_name, _, attribute_path = target.partition(":")
        function_name = attribute_path.split(".")[0]
        tree = self.inspect_module(module_name, function_name, {"name": target})
        if tree and not may_define(tree, function_name):
            message = f"the module `{module_name}` does not define `{function_name}`"
            self.findings.append({"kind": "module", "message": message, "name": target})

    def inspect_module(self, name: str, function_name: str, location: dict[str, object]) -> ast.Module | None:
        """Inspects the module name, which is imported at location. Returns its tree if it is local and valid."""
        exists, paths = find_module(name, self.inspection["import_dirs"])
        trees = [self.inspect_source(path, function_name if path == paths[-1] else "") for path in paths]
        if not exists:
            self.add_finding("module", f"there is no module `{name}`", **location)
        return trees[-1] if exists and len(trees) == len(name.split(".")) else None

    def inspect_source(self, path: str, function_name: str = "") -> ast.Module | None:
        if path in self.visited_paths:
            return None
        self.visited_paths.add(path)
        try:
            tree = parse_file(path) if path else parse_body(self.inspection["body"], self.inspection["parameters"])
        except SyntaxError as error:
            self.add_finding("syntax", error.msg, file=path, line=error.lineno or 1, column=error.offset or 1)
            return None
        except (ValueError, RecursionError, MemoryError) as error:
            self.add_finding("syntax", str(error), file=path, line=1, column=1)
            return None
        except OSError as error:
            self.add_finding("file", f"cannot read {path}: {error.strerror}", name=os.path.basename(path))
            return None
        if modifies_search_path(tree):
            self.checks_modules = False
        for node in walk_unconditional_imports(tree, function_name):
            self.inspect_import(node, path)
        return tree

    def inspect_import(self, node: ast.Import | ast.ImportFrom, path: str) -> None:
        location = {"file": path, "line": node.lineno, "column": node.col_offset + 1}
        if isinstance(node, ast.Import):
            for alias in node.names:
                self.inspect_module(alias.name, "", location)
            return
        prefix = f"{node.module}." if node.module else ""
        import_dirs = self.inspection["import_dirs"]
        if node.level:
            import_dirs = [os.path.normpath(os.path.join(path, *[".."] * node.level))]
        else:
            self.inspect_module(node.module or "", "", location)
        # Each imported name is either an attribute or a submodule.
        for alias in node.names:
            for submodule_path in find_module(prefix + alias.name, import_dirs)[1]:
                self.inspect_source(submodule_path)


def main() -> None:
    if sys.version_info[:2] < (3, 8):  # noqa: UP036
        sys.exit("its version is " + sys.version.split()[0])
    warnings.simplefilter("ignore")
    findings = []
    for index, inspection in enumerate(json.load(sys.stdin.buffer)):
        inspector = Inspector(inspection)
        inspector.inspect_task()
        findings += [{"index": index, **finding} for finding in inspector.findings]
    sys.stdout.write("\n" + json.dumps(findings))


main()
