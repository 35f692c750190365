"""The files that a student starts from."""

import inspect
import re

from tinyarith.classroom.exercises.topic import Topic
from tinyarith.classroom.signatures import AXIS_MEANINGS


def stub(topic: Topic) -> str:
    """The formula, the signatures and the shapes."""
    functions = [_function(topic, function) for function in topic.functions]
    body = "\n\n\n".join([topic.preamble(), *functions])
    shapes = " ".join(re.findall(r"\(.*?\)", body))
    axes = [f"    {axis}  {meaning}" for axis, meaning in AXIS_MEANINGS.items() if re.search(rf"{axis}\b", shapes)]
    paragraphs = [
        (topic.solution.__doc__ or f"The backward pass of {topic.name}.").strip(),
        *(["\n".join(["Axes:", *axes])] if axes else []),
        f"To have it marked: tinyarith practice check FOLDER {topic.name}",
    ]
    docstring = "\n\n".join(paragraphs).replace("\\", "\\\\").replace('"""', "'''")
    return f'"""{docstring}\n"""\n\n{body}\n'


def solution(topic: Topic) -> str:
    return inspect.getsource(topic.solution)


def _function(topic: Topic, function: str) -> str:
    lines = ['"""', *topic.contract(function), '"""', "raise NotImplementedError"]
    signature = f"def {function}({', '.join(topic.parameters(function))}):"
    return "\n".join([signature, *(f"    {line}".rstrip() for line in lines)])
