"""Exceptions, variables, connections and the bases of operators."""
import enum
import json
import logging

MISSING = object()
# The Task that this process runs.
current = None


class AirflowException(Exception):
    pass


class AirflowSkipException(AirflowException):
    pass


class AirflowFailException(AirflowException):
    pass


class AirflowNotFoundException(AirflowException):
    pass


WeekDay = enum.IntEnum("WeekDay", "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY")


class PokeReturnValue:
    def __init__(self, is_done, xcom_value=None):
        self.is_done, self.xcom_value = is_done, xcom_value

    def __bool__(self):
        return bool(self.is_done)


class Variable:
    @staticmethod
    def get(key, default_var=MISSING, deserialize_json=False, default=MISSING):
        if key not in current.variables:
            raise AirflowException("the task is not given the variable %s: add it to `variables` in its call" % key)
        text, default = current.variables[key], default_var if default is MISSING else default
        if text is not None:
            return json.loads(text) if deserialize_json else text
        if default is MISSING:
            raise KeyError("the variable %s is not defined" % key)
        return default


class Connection:
    def __init__(self, conn_id, parts):
        self.conn_id, self.uri, self.extra_dejson = conn_id, parts["uri"], parts["extra"]
        self.conn_type = self.uri.partition(":")[0].replace("-", "_")
        self.host, self.port, self.schema, self.login, self.password = (parts[key] or None for key in ("host", "port", "schema", "login", "password"))
        self.extra = json.dumps(self.extra_dejson) if self.extra_dejson else None

    @staticmethod
    def get(conn_id):
        if conn_id not in current.connections:
            raise AirflowNotFoundException("the task is not given the connection %s: add it to `connections` in its call" % conn_id)
        if current.connections[conn_id] is None:
            raise AirflowNotFoundException("the connection %s is not defined" % conn_id)
        return Connection(conn_id, current.connections[conn_id])

    get_connection_from_secrets = get

    def get_uri(self):
        return self.uri

    def get_password(self):
        return self.password


class LoggingMixin:
    @property
    def log(self):
        logging.basicConfig(level="INFO")
        return logging.getLogger(type(self).__name__)


class BaseHook(LoggingMixin):
    def __init__(self, *args, **kwargs):
        pass

    get_connection = staticmethod(Connection.get)


class BaseOperator(LoggingMixin):
    def __init__(self, *args, **kwargs):
        pass

    @classmethod
    def restore(cls, **attributes):
        """Makes an operator as it was once Airflow had made it and filled in its templates."""
        operator = cls.__new__(cls)
        vars(operator).update(attributes)
        return operator

    task_id = property(lambda self: current.context["ti"].task_id)
    dag_id = property(lambda self: current.context["ti"].dag_id)
    dag = property(lambda self: current.context["dag"])
    params = property(lambda self: current.context["params"])

    def xcom_push(self, context, key, value):
        current.xcom_push(key, value)

    def xcom_pull(self, context, *args, **kwargs):
        return current.xcom_pull(*args, **kwargs)


class BaseSensorOperator(BaseOperator):
    pass


class BaseBranchOperator(BaseOperator):
    pass


def apply_defaults(function):
    return function
