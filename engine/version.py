"""Which kibitz this is, and which one a run needs."""

import re
import subprocess
from collections.abc import Generator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version

from .errors import BadInput
from .source_folders import ROOT

_DIRTY = ".dirty"
_COMMIT_CHARS = 10


@cache
def own_version() -> str:
    """The release and the commit, as setup.py writes them: `0.1.0+g0123456789`."""
    release = version("kibitz").partition("+")[0]
    return f"{release}+g{own_commit()}" if own_commit() else release


@cache
def own_commit() -> str:
    """It ends in `.dirty` if tracked files had been changed. Empty if it is not known."""
    if not (ROOT / ".git").exists():
        built = re.search(r"\+g([0-9a-f]+(\.dirty)?)$", version("kibitz"))
        return built[1] if built else ""
    # A checkout moves on after it is installed.
    command = ["git", "--no-optional-locks", "--git-dir=.git", "status", "--porcelain=v2"]
    command += ["--branch", "--no-ahead-behind", "--untracked-files=no"]
    try:
        done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return ""
    if not (head := re.search(rb"^# branch\.oid ([0-9a-f]+)$", done.stdout, re.MULTILINE)):
        return ""
    is_dirty = any(not line.startswith(b"#") for line in done.stdout.splitlines())
    return head[1].decode()[:_COMMIT_CHARS] + _DIRTY * is_dirty


def is_another(commit: str) -> bool:
    return commit not in ("", own_commit())


def how_to_install(commit: str) -> str:
    changes = ", with the uncommitted changes that it had" * commit.endswith(_DIRTY)
    return f"install commit {commit.removesuffix(_DIRTY)} of kibitz{changes}"


@contextmanager
def written_by(commit: str) -> Generator[None]:
    """Add a run's commit to a refusal, since a later kibitz may reject what that one accepted."""
    try:
        yield
    except BadInput as error:
        if is_another(commit):
            advice = f"If a change in kibitz is the cause, {how_to_install(commit)}"
            error.args = (f"{error}\n{advice}: the run was last written by it.",)
        raise
