"""This works out a printed formula as its reader would, with none of the code that printed it."""

import ast
import math
import re

import numpy as np
from scipy.special import expit, softmax

FUNCTIONS = {
    "ln": math.log,
    "sqrt": math.sqrt,
    "logistic": lambda value: [expit(value)],
    "softmax": lambda *values: softmax(values),
}


def plain(text):
    return re.sub(r"\[(.*?)\]", lambda name: re.sub(r"\W", "_", name[1]), text)


def by_hand(text, names, rows):
    link, clauses = plain(text).split(" where ")
    clauses = clauses.split("; ")
    scores = []
    for row in rows:
        given = {plain(f"[{name}]"): float(value) for name, value in zip(names, row, strict=True)}
        known = dict(FUNCTIONS)
        for clause in reversed(clauses):
            if held := re.fullmatch(r"(\w+) held within (\S+) to (\S+)", clause):
                known[held[1]] = min(max(given[held[1]], float(held[2])), float(held[3]))
            else:
                letter, expression = clause.split(" = ")
                known[letter] = eval(expression, known)
        scores.append(eval(link, known))
    return np.array(scores)


def nodes_in(text):
    """It counts the nodes of the first expression."""
    tree = ast.parse(plain(text).split(" = ")[1].split(";")[0])
    counted = (ast.BinOp, ast.Name, ast.Constant)  # A function counts by its name.
    return sum(isinstance(node, counted) for node in ast.walk(tree))
