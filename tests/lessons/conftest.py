import os

import pytest

from tests.support import ROOT

SLOW = 4  # seconds of CPU


@pytest.fixture
def unless_the_book_ran_it(path):
    """So that CI runs a slow lesson once. The book fails on an error or a warning, and tests/book checks its page."""
    if os.environ.get("AFTER_THE_BOOK"):
        from book.runs import lessons_in

        run = next(lesson for lesson in lessons_in(ROOT) if lesson.script == path).kept_run()
        if run and run.cpu_seconds > SLOW:
            pytest.skip("the book has run it, and its solutions")
