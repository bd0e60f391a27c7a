"""Makes a DrugWars run of about 250,000 calls: `python -m bench.large_run RUN`."""

import sys
from pathlib import Path

from .processes import announce, execute, serving
from .sections.study import KIBITZ, PAPER, Size, _study_file

LARGE = PAPER._replace(repeats=12)


def make(run: Path, size: Size = LARGE, more: str = "") -> int:
    """Play or resume, with `more` in the study file, and return the number of calls made."""
    announce(f"after a run of {size.episodes:,} episodes")
    run.parent.mkdir(parents=True, exist_ok=True)
    study = run.with_suffix(".toml")
    with serving("trader") as server:
        study.write_text(_study_file(server.url, size) + more)
        execute(KIBITZ, "run", study)
        return server.counts()["calls"]


if __name__ == "__main__":
    print(make(Path(sys.argv[1])))
