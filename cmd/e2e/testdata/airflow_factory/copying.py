from airflow.sdk import BaseOperator


class CopyOperator(BaseOperator):
    template_fields = ("source",)

    def __init__(self, *, source, **kwargs):
        super().__init__(**kwargs)
        self.source = source

    def execute(self, context):
        return f"Python copied {self.source}"
