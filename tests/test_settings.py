import pytest

import tinyarith
from tinyarith import train
from tinyarith.evaluation.sampling import Sampling
from tinyarith.tasks.catalogue import FROM_FILES, SETTINGS, takers_of
from tinyarith.util.settings import flag, settings_of


@pytest.mark.parametrize("wrong", ["hot", [1], object()], ids=["text", "list", "object"])
def test_a_setting_of_the_wrong_type_is_refused_by_name(wrong):
    for name in settings_of(Sampling):
        with pytest.raises(tinyarith.InputError, match=f"{flag(name)} must be"):
            Sampling(**{name: wrong})
    for name, setting in SETTINGS.items():
        if not (isinstance(wrong, str) and setting.kind.parse is str):
            task = {"task": takers_of(name)[0]} if {*takers_of(name)} - {*FROM_FILES} else {}
            with pytest.raises(tinyarith.InputError, match=flag(name)):
                tinyarith.make_recipe(**task | {name: wrong})


def test_the_help_lists_a_tasks_flags_under_that_task():
    groups = {text.split(":")[0]: text for text in train.build_parser().format_help().split("\n\n")}
    assert "--modulus" in groups["with --task modadd"] and "--modulus" not in groups["the data"]
    assert "--op-probs" in groups["with --task five-ops or any-length or proved"]
