"""Operators whose arguments are plain data, and that read the dag through their context."""

from airflow.sdk import BaseOperator


def get_window_seconds(context):
    return (context["data_interval_end"] - context["data_interval_start"]).total_seconds()


class WindowOperator(BaseOperator):
    def execute(self, context):
        return get_window_seconds(context)


class ConfOperator(BaseOperator):
    def execute(self, context):
        return context["dag_run"].conf.get("day", "unset")


class ParamsOperator(BaseOperator):
    def execute(self, context):
        return list(context["params"]["columns"])


class OwnerOperator(BaseOperator):
    def execute(self, context):
        return self.owner
