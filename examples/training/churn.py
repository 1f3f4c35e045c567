"""A logistic regression in plain Python, for the made-up customers in customers.csv."""

import csv
import math
import statistics

FEATURES = ["months", "tickets", "monthly_fee"]


def split(path):
    """Scales the features, and deals the rows into three fixed sets."""
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    sets = {
        "train": [row for i, row in enumerate(rows) if i % 5 < 3],
        "validation": rows[3::5],
        "test": rows[4::5],
    }
    columns = [[float(row[name]) for row in sets["train"]] for name in FEATURES]
    scale = [[statistics.mean(column), statistics.stdev(column)] for column in columns]

    def example(row):
        x = [(float(row[name]) - mean) / spread for name, (mean, spread) in zip(FEATURES, scale)]
        return {"x": [1.0, *x], "y": int(row["churned"])}

    return {"scale": scale, **{name: [example(row) for row in rows] for name, rows in sets.items()}}


def predict(weights, x):
    return 1 / (1 + math.exp(-sum(w * v for w, v in zip(weights, x))))


def fit(train, validation, rate, penalty):
    weights = [0.0] * (1 + len(FEATURES))
    for _ in range(200):
        errors = [predict(weights, e["x"]) - e["y"] for e in train]
        weights = [
            w - rate * (sum(error * e["x"][i] for error, e in zip(errors, train)) / len(train) + penalty * w)
            for i, w in enumerate(weights)
        ]
    loss = -statistics.mean(math.log(abs(1 - e["y"] - predict(weights, e["x"]))) for e in validation)
    print(f"trained with rate {rate} and penalty {penalty}: loss {loss:.3f}")
    return {"rate": rate, "penalty": penalty, "weights": weights, "loss": loss}


def accuracy(weights, examples):
    return statistics.mean(round(predict(weights, e["x"])) == e["y"] for e in examples)
