"""Synthetic change events, in the shapes that Debezium gives them."""

import json

THREAT = "stolen card data for sale, fresh cvv dumps"


def event(op, after=None, before=None):
    return {"before": before, "after": after, "source": {"table": "posts"}, "op": op, "ts_ms": 1}


def post(number, text=THREAT, likes=0):
    return {"id": number, "body": text, "likes": likes}


def encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
