from airflow.plugins_manager import AirflowPlugin


def format_euros(amount):
    return f"EUR {amount}"


class CurrencyPlugin(AirflowPlugin):
    name = "currency"
    macros = (format_euros,)
