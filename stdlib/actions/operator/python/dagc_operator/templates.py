"""Limits Jinja in the `operator` action to the templates that the class has as defaults. `args` are data."""

from __future__ import annotations

import inspect
import re
from typing import Any

from .client import Record
from .errors import FatalError

JINJA_TAG = re.compile(r"\{[{%]")


def list_constructor_parameters(operator_class: Any) -> list[inspect.Parameter]:
    """Returns the parameters of the constructors of operator_class and its base classes."""
    constructors = [base.__init__ for base in operator_class.__mro__ if "__init__" in vars(base)]
    return [parameter for each in constructors for parameter in inspect.signature(each).parameters.values()]


def find_default_templates(task: Any, arguments: Record) -> Record:
    """Returns the template fields of task whose value is a default string that contains Jinja.

    It raises FatalError for any other template of the class, since text from arguments may be inside its tags.
    """
    templates = {}
    for name in task.template_fields:
        value = getattr(task, name, None)
        if not JINJA_TAG.search(repr(value)):
            continue
        parameters = list_constructor_parameters(type(task))
        defaults = [each.default for each in parameters if each.name not in arguments and isinstance(each.default, str)]
        if isinstance(value, str) and value in defaults:
            templates[name] = value
        elif not JINJA_TAG.search(repr(arguments)):
            raise FatalError(
                f"{type(task).__name__} builds a Jinja template in `{name}`, which `operator` does not render; "
                "use `airflow_task`"
            )
    return templates


def restrict_rendering(task: Any, arguments: Record) -> None:
    """Makes task render only its default templates, even if it renders others during execute."""
    operator_class = type(task)
    render_template = operator_class.render_template
    templates = find_default_templates(task, arguments)

    def render_defaults(operator: Any, _parent: Any, _fields: Any, context: Any, *_rest: Any, **_keywords: Any) -> None:
        for name, template in templates.items():
            setattr(operator, name, render_template(operator, template, context))

    operator_class.render_template = lambda _self, content, *_arguments, **_keywords: content
    operator_class._do_render_template_fields = render_defaults
