"""Common mistakes in dropout."""

FORWARD = """
dropout-not-scaled: the numbers that survive are not scaled up
    Outside training nothing is dropped. Should the next op meet larger numbers then?
    x * kept / (1 - rate)  ->  x * kept
"""

BACKWARD = """
dropout-gradient-not-masked: a number that was dropped still gets a gradient
    If x was dropped, does nudging it change y?
    dy * kept / (1 - rate)  ->  dy / (1 - rate)
"""
