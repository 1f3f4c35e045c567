"""The adapter's own exceptions, and the one-line summary of any other."""

from __future__ import annotations

import sys
import traceback


class AdapterError(BaseException):
    """Fails the try. Its message is complete without a traceback.

    It is not an Exception, since Airflow treats any Exception from a lookup as "not defined", and a hook then falls
    back to other credentials.
    """


class FatalError(AdapterError):
    """Fails the task without a retry."""


def get_airflow_exception(name: str) -> type[BaseException]:
    """Returns one of Airflow's exception classes. Airflow 3.2 has moved them to the Task SDK."""
    sdk_module = sys.modules.get("airflow.sdk.exceptions")
    module = sdk_module if hasattr(sdk_module, name) else sys.modules["airflow.exceptions"]
    exception_class: type[BaseException] = getattr(module, name)
    return exception_class


def describe_missing_module(module_name: str) -> str:
    """Names the module that the interpreter lacks, and its provider if it belongs to one."""
    message = f"the module `{module_name}` is not installed in {sys.executable}"
    if module_name.startswith("airflow.providers."):
        return f"{message}; install the Airflow provider that contains it"
    return f"{message}; install it, or set `interpreter` to a Python that has it"


def summarize_error(error: BaseException, source_roots: list[str]) -> str:
    """Returns error's type and message, with the innermost location that is under one of source_roots."""
    if isinstance(error, AdapterError):
        return str(error)
    summary = type(error).__name__ + (f": {error}" if str(error) else "")
    if isinstance(error, ModuleNotFoundError) and error.name:
        summary = describe_missing_module(error.name)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        for root in source_roots:
            if frame.filename.startswith(root + "/") and "/site-packages/" not in frame.filename:
                return f"{summary} ({frame.filename[len(root) + 1 :]}:{frame.lineno})"
    return summary


def list_exception_types(error: BaseException) -> list[str]:
    """Returns the names of error's class and its bases."""
    classes = [cls for cls in type(error).__mro__ if cls is not object]
    return [cls.__name__ if cls.__module__ == "builtins" else f"{cls.__module__}.{cls.__name__}" for cls in classes]
