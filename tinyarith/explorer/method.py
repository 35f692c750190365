"""A method as data, for the pen in method.js. Its rules go as tables, so no script has to restate one."""

from functools import cache
from typing import Any

from tinyarith.methods.cases import Cases, list_cases, rule_sight
from tinyarith.methods.decoding import near_squares, slot_of
from tinyarith.methods.fields import END, PROMPT_FIELDS, Field, Mark, Square
from tinyarith.methods.method import Method
from tinyarith.methods.pen import MARGIN, digit_moves

BLANK = "_"  # stands for an empty square in a case


@cache
def describe_method(method: Method) -> dict[str, Any]:
    rules = {cases.field: _rule(method, cases) for cases in list_cases(method, rule_sight(method))}
    return {
        "vocabulary": method.tokenizer.vocabulary,
        "end": END,
        "blank": BLANK,
        "margin": MARGIN,
        "fields": [_field(method, field) | {"rule": rules.get(field)} for field in method.fields],
        "marks": {symbol: _mark(method, mark) for symbol, mark in method.marks.items()},
        "near": [_square(method, square) for square in near_squares(method)],
    }


def _field(method: Method, field: Field) -> dict[str, Any]:
    move = digit_moves(method)[method.index[field]]
    return {
        "name": field.name,
        "isGiven": field in PROMPT_FIELDS,
        "hasPlace": method.has_place(field),
        "move": move and move._asdict(),
    }


def _mark(method: Method, mark: Mark) -> dict[str, Any]:
    return {
        "field": method.index[mark],
        "notes": [method.index[note] for note in mark.notes],
        "cells": [method.index[cell] for cell in mark.cells],
        "under": mark.under and mark.under.name,
        "fromTheTop": mark.from_the_top,
    }


def _square(method: Method, square: Square) -> dict[str, Any]:
    where = {"field": method.index[square.field], "up": square.rows_up, "left": square.places_left}
    return where | {"name": str(square), "slot": slot_of(method, square)}


def _rule(method: Method, cases: Cases) -> dict[str, Any]:
    """Each case is a word: the token on each square, and then the one that the rule writes.

    The last token is left out if the rule ignores it. The table then also says what follows an overwritten digit.
    """
    rows, characters = cases.tokens.tolist(), method.tokenizer.vocabulary + BLANK  # EMPTY is -1
    table = {tuple(row): target for row, target in zip(rows, cases.targets.tolist(), strict=True)}
    owns = method.holds(cases.field)
    first = int(all(method.apply(cases.field, (own, *row[1:])) == table[row] for row in table for own in owns))
    words = {"".join(characters[token] for token in (*row[first:], target)) for row, target in table.items()}
    return {"squares": [_square(method, square) for square in cases.squares[first:]], "cases": " ".join(sorted(words))}
