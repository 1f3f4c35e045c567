"""Makes the modules in SOURCES importable from memory. command.go defines SOURCES."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

SOURCES: dict[str, str]


class MemoryImporter:
    """A meta path finder and loader for SOURCES."""

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        """Returns the specification of one of the modules, or None."""
        if name not in SOURCES:  # noqa: F821
            return None
        return ModuleSpec(name, self, is_package="." not in name)  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        """Selects the default module type."""

    def exec_module(self, module: ModuleType) -> None:
        """Executes the module's source."""
        exec(compile(SOURCES[module.__name__], f"<{module.__name__}>", "exec"), vars(module))  # noqa: F821, S102


sys.meta_path.append(MemoryImporter())
