"""Replies for the scripted model, and a small project with a bug in it."""

import json
import re

PRICES = """\
RATES = {"eu": 0.2}


def tax_rate(region):
    if not region:
        raise ValueError(f"no region was given for order {region!r}")
    return RATES[region]


def gross_price(net, region):
    return net * (1 + tax_rate(region))
"""
CART = """\
from shop.prices import gross_price


def checkout(items, region):
    return sum(gross_price(item, region) for item in items)
"""
SHOP = {"shop/prices.py": PRICES, "shop/cart.py": CART}


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def calls(*made):
    return json.dumps({"calls": made})


def cite(file="shop/prices.py", line=7, quote="return RATES[region]"):
    return {"file": file, "line": line, "quote": quote}


def cause(*citations, **more):
    words = {"title": "Unknown region", "explanation": "No rate.", "confirm": "Try `us`."}
    return words | {"confidence": "high", "citations": citations or [cite()]} | more


def causes(*found):
    return json.dumps({"causes": found})


def lifeline(project, prompt, *options, **more):
    return project.json("lifeline", "-p", prompt, *options, **more)


def results(project, model, *made, options=()):
    """What the model is told in answer to each of these calls."""
    rounds = [calls(*made[at : at + 10]) for at in range(0, len(made), 10)]
    model.in_turn(*rounds, causes())
    lifeline(project, "Why?", "-i", "exhaustive", *options)
    told = re.findall(r"(?s)### CALL [^\n]*\n\n(.*?)(?=\n\n### )", model.requests[-1].prompt)
    assert len(told) == len(made)
    return told
