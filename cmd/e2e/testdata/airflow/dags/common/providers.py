"""Stand-ins for providers that are not installed: their names, parameters and templated fields."""
import inspect

from common.airflow_names import BaseOperator


def operator(name, templated, **defaults):
    def __init__(self, **kwargs):
        own = {key: kwargs.pop(key, default) for key, default in defaults.items()}
        BaseOperator.__init__(self, **kwargs)
        vars(self).update(own)

    keywords = [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default) for key, default in defaults.items()]
    __init__.__signature__ = inspect.Signature([*inspect.signature(lambda self: None).parameters.values(), *keywords, inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)])
    return type(BaseOperator)(name, (BaseOperator,), {"__init__": __init__, "__module__": "airflow.providers.stand_in", "template_fields": templated.split()})


HttpOperator = operator("HttpOperator", "endpoint data headers", endpoint=None, method="POST", data=None, headers=None, response_check=None, response_filter=None, http_conn_id="http_default")
SSHOperator = operator("SSHOperator", "command", ssh_conn_id=None, command=None, environment=None)
DockerOperator = operator("DockerOperator", "image command environment", image=None, command=None, environment=None, network_mode=None, mounts=None, auto_remove="never")
SlackWebhookOperator = operator("SlackWebhookOperator", "message", slack_webhook_conn_id=None, message="")
SparkSubmitOperator = operator("SparkSubmitOperator", "application application_args", application="", conn_id="spark_default", conf=None, application_args=None, executor_memory=None)
HiveOperator = operator("HiveOperator", "hql", hql=None, hive_cli_conn_id="hive_cli_default")
PostgresOperator = operator("PostgresOperator", "sql", sql=None, postgres_conn_id="postgres_default", parameters=None)
