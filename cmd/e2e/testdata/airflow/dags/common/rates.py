from decimal import Decimal

RATES = {"EUR": Decimal(1)}
RATES["USD"] = Decimal("0.5")
