"""Finding a study by its name, or in a user's own file."""

from pathlib import Path

from tinyarith.errors import InputError
from tinyarith.lab import five_ops_studies, length_study, multiply_studies
from tinyarith.lab.earlier_studies import EARLIER
from tinyarith.lab.internalise_study import INTERNALISE
from tinyarith.lab.records import Records, key_of
from tinyarith.lab.runs import find_runs
from tinyarith.lab.study import Study
from tinyarith.text_files import read_text
from tinyarith.user_code import run_source

STUDIES = {
    study.name: study
    for study in (*multiply_studies.STUDIES, *five_ops_studies.STUDIES, length_study.LENGTH, INTERNALISE)
}


def find_studies(names: list[str]) -> list[Study]:
    """Each name is that of a built-in study, or `all`, or the path of a .py file that makes Study objects."""
    found: dict[str, Study] = {}
    for name in names:
        if name.endswith(".py"):
            found |= {study.name: study for study in _from_file(Path(name))}
        elif name == "all":
            found |= STUDIES
        elif name in STUDIES:
            found[name] = STUDIES[name]
        else:
            raise InputError(f"there is no study {name!r}: choose from {', '.join(STUDIES)}, all, or a .py file")
    return list(found.values())


def with_earlier(studies: list[Study], scale: str, records: Records) -> list[Study]:
    """The studies, each followed by its earlier version if the folder has records that only that version shows."""

    def keys(study: Study) -> set[str]:
        return {key_of(run["recipe"]) for seeds in find_runs(study, scale, records).by_row.values() for run in seeds}

    changed = [study for study in studies if study.name in EARLIER and study is STUDIES[study.name]]
    shown = set().union(*map(keys, STUDIES.values())) if changed else set()
    earlier = {study.name: [EARLIER[study.name]] for study in changed if keys(EARLIER[study.name]) - shown}
    return [version for study in studies for version in (study, *earlier.get(study.name, ()))]


def _from_file(path: Path) -> list[Study]:
    studies = [value for value in run_source(path.name, read_text(path)).values() if isinstance(value, Study)]
    if not studies:
        raise InputError(f"{path} makes no Study: assign one to a name, as in STUDY = Study(...)")
    for study in studies:
        labels = [row.label for row in study.rows]
        if not labels or len(set(labels)) < len(labels):
            raise InputError(f"{path}: the study {study.name!r} needs rows, each with a label of its own")
    return studies
