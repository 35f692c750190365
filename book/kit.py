"""What a reader who has only the book needs to run the course: the package, the notebooks and the scripts."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tinyarith import __version__
from tinyarith.errors import TinyarithError

WHEEL = f"wheels/tinyarith-{__version__}-py3-none-any.whl"
IN_THE_WHEEL = ("tinyarith", "checkpoints", "setup.cfg", "pyproject.toml", "README.md", "LICENSE")
# They stand where they do in a clone, so that the book's commands work as written. The projects' solutions stay out.
SCRIPTS = ("lessons/*.py", "examples/*.py", "projects/*.py", "projects/*/checks.py", "projects/*/starter.py")


def add_to(site: Path, root: Path, notebooks: Path) -> None:
    shutil.copytree(notebooks, site / "notebooks")
    for path in (path for pattern in SCRIPTS for path in root.glob(pattern)):
        place = site / path.relative_to(root)
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, place)
    _build_wheel(root, (site / WHEEL).parent)


def _build_wheel(root: Path, folder: Path) -> None:
    """From a copy, since setuptools would pack whatever an earlier build had left in build/lib."""
    with tempfile.TemporaryDirectory() as copy:
        for name in IN_THE_WHEEL:
            (shutil.copytree if (root / name).is_dir() else shutil.copy)(root / name, Path(copy, name))
        code = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
        ran = subprocess.run([sys.executable, "-c", code, folder.resolve()], cwd=copy, capture_output=True, text=True)
    if ran.returncode:
        raise TinyarithError(f"the book was not built, because its wheel was not: {ran.stderr}")
