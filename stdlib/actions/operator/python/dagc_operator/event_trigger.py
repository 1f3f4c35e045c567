"""Lets the `operator` action name an event trigger, such as that of an AssetWatcher, instead of an operator."""

from __future__ import annotations

from types import ModuleType
from typing import Any


def is_event_trigger(candidate: Any) -> bool:
    """Reports whether candidate is a trigger class that fires once for each external event."""
    return isinstance(candidate, type) and any(base.__name__ == "BaseEventTrigger" for base in candidate.__mro__)


def build_trigger_operator(adapter: ModuleType, trigger: Any, task_id: str, dag: Any) -> Any:
    """Returns a task that waits for trigger, and returns the payload of its event."""

    class EventTriggerOperator(adapter.BaseOperator):  # type: ignore[name-defined]
        def execute(self, context: Any) -> None:
            self.defer(trigger=trigger, method_name="return_payload")

        def return_payload(self, context: Any, event: Any = None) -> Any:
            return event

    return EventTriggerOperator(task_id=task_id, dag=dag)
