"""Operators that the DAG files import."""

from airflow.sdk import BaseOperator


class GreetOperator(BaseOperator):
    template_fields = ("day",)

    def __init__(self, day, options=None, password=None, **kwargs):
        super().__init__(**kwargs)
        self.day = day
        self.options = options
        self.password = password

    def execute(self, context):
        return f"{self.day} {self.options}"
