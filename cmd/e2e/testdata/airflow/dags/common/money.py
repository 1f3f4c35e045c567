from decimal import Decimal

from airflow.models import Variable

from .rates import RATES

UNUSED = "left behind"


def cents(amount, currency):
    """Converts to euro cents."""
    return int(Decimal(str(amount)) * RATES[currency] * 100)


def region():
    return Variable.get("region", default_var="eu")


def scaled(amount, factor=2):
    return amount * factor
