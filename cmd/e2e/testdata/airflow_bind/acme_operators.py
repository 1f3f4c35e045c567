from __future__ import annotations

import os
from datetime import timedelta
from typing import Callable, Literal

from airflow.sdk import BaseOperator

UNSET = object()


class StorageOperator(BaseOperator):
    """A base class, which has no `execute`.

    :param conn_id: The connection to the store.
    """

    def __init__(self, *, conn_id: str | None = "store_default", service: str, workers: int = 1, **kwargs):
        super().__init__(**kwargs)
        self.arguments = {"conn_id": conn_id, "service": service, "workers": workers}


class TrailingMixin:
    def __init__(self, context=None):
        self.context = context


class CopyOperator(StorageOperator, TrailingMixin):
    """Copies objects.

    :param keys: The objects to copy,
        in order. (templated)
    """

    template_fields = ("pattern",)

    def __init__(
        self,
        *,
        keys: list[str],
        type: Literal["csv", "json"] = "csv",
        pattern: str = "{{ ds }}",
        wait: timedelta = timedelta(minutes=5),
        acl: str = UNSET,
        codes: tuple[int, ...] = (1, 2),
        site: str = os.environ.get("SITE", ""),
        limit: int = "unlimited",
        on_copy: Callable | None = None,
        **kwargs,
    ):
        kwargs.setdefault("workers", 8)
        super().__init__(service="copy", **kwargs)
        self.arguments.update(keys=keys, type=type, pattern=pattern, wait=wait, codes=codes, site=site, limit=limit)
        self.arguments["acl"] = "unset" if acl is UNSET else acl
        self.pattern = pattern

    def execute(self, context):
        self.arguments["pattern"] = self.pattern
        return " ".join(f"{name}={value}" for name, value in self.arguments.items())


class FunctionOperator(BaseOperator):
    def __init__(self, *, function: Callable, **kwargs):
        super().__init__(**kwargs)
        self.function = function

    def execute(self, context):
        return self.function()
