"""Marking a function that is defined in a notebook's cell."""

import inspect
from pathlib import Path

from tinyarith.classroom.exercises.catalogue import TOPICS, select
from tinyarith.classroom.exercises.marking import Marker
from tinyarith.classroom.exercises.teachers import TeachersTopic
from tinyarith.classroom.exercises.topic import Function
from tinyarith.classroom.exercises.verdict import Verdict
from tinyarith.errors import InputError


def check(exercise: str, function: Function) -> Verdict:
    """Mark `function` as `practice check` would. The verdict displays itself, and is true if it passed.

    `exercise` is a name such as "layer_norm.backward", or a teacher's file such as "rms_norm.py".
    """
    if not callable(function):
        raise InputError(f"check takes the function itself, and this is a {type(function).__name__}")
    if str(exercise).endswith(".py"):
        teachers = TeachersTopic(Path(exercise))
        return Marker(teachers, f"{teachers.name}.backward", function).verdict()
    topic, exercises = select(exercise, TOPICS)
    if len(exercises) > 1:
        half = "backward" if "saved" in inspect.signature(function).parameters else "forward"
        exercises = {f"{topic.name}.{half}": half}
    return Marker(topic, next(iter(exercises)), function).verdict()
