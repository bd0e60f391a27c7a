"""Puts the reports of one or more runs on a page, and in a folder."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...engine.errors import BadInput
from ...engine.log.reader import Store, StrPath
from ...engine.outputs import Outputs, files_of
from ..comparing import between_runs, paths_of
from ..contrasts.comparisons import Contrast
from ..results import Report, report
from . import comparison, contrasts, findings, leagues, sage, suites
from .drawing import Figure
from .settings import portable, settings
from .tables import Table, text

_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "csv": "text/csv", "tex": "text/plain"}


@dataclass
class Section:
    title: str
    items: Iterable[Figure | Table] = ()
    sentences: list[str] = field(default_factory=list[str])
    prefix: str = ""
    """Keeps the file names of several runs apart."""


def write_report(
    runs: StrPath | Sequence[StrPath], out: StrPath | None = None, files: StrPath | None = None
) -> list[Path]:
    """Writes the page to `out`, and every figure and table into `files`. Returns what it wrote."""
    if not runs or not (out or files):
        raise BadInput("a report needs at least one run, and `out` or `files` to write to.")
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"the page cannot be written to {out}. Name a file such as report.html.")
    reports, studies = dict[str, Report](), dict[str, dict[str, str]]()
    kept: list[Path] = []
    for name, path in (paths := paths_of(runs)).items():
        with Store(path) as store:
            studies[name] = settings(store.opened())
            kept += files_of(store)
        found = msgspec.to_builtins(report(path, influence=True))
        reports[name] = msgspec.convert(portable(found), Report)
    rows = list(between_runs(list(paths.values())) if len(paths) > 1 else ())
    between = msgspec.convert(portable(msgspec.to_builtins(rows)), list[Contrast])
    page, assets = render(", ".join(reports), list(_sections(reports, studies, between)))
    written = {Path(files) / name: content for name, content in assets.items()} if files else {}
    if out:
        written[Path(out)] = page.encode()
    with Outputs(kept) as outputs:
        outputs.write(written, parents=True)
    return list(written)


def _sections(
    reports: dict[str, Report], studies: dict[str, dict[str, str]], between: list[Contrast]
) -> Iterator[Section]:
    several = len(reports) > 1
    openings, bodies = list[Section](), list[Section]()
    for number, (name, found) in enumerate(reports.items(), 1):
        rows = [{"setting": key, "value": value} for key, value in studies[name].items()]
        note = "Endpoints, headers and secrets are withheld, and paths are cut to their last name."
        table = Table("settings", "Settings", rows, text("Setting", "Value"), note)
        own = [*sections_of(found), Section("To repeat the study", [table])]
        for section in own if several else ():
            section.title, section.prefix = f"{name}: {section.title}", f"run{number}-"
        openings += own[:2]
        bodies += own[2:]
    yield from openings
    if several:
        yield Section("The runs side by side", comparison.items(reports, studies))
        yield Section("The runs against each other", contrasts.tables(between))
    yield from bodies


def sections_of(found: Report) -> Iterator[Section]:
    yield Section("What was found", [], list(findings.found(found)))
    doubts = list(findings.doubts(found)) or ["None of the report's checks raised a warning."]
    yield Section("What could make that wrong", [findings.spending(found)], doubts)
    yield Section("In the group and alone", sage.effects(found))
    yield Section("Contrasts", contrasts.tables(found.contrasts))
    yield Section("Rivals", leagues.items(found))
    if found.is_partial:
        return  # Its other rows describe a part of the parent's past.
    yield Section("History channels", sage.channels(found))
    for suite in dict.fromkeys(map(suites.suite_of, found.learning)):
        yield Section(f"Learning in {suite}", suites.items(found, suite))
    yield Section("Round by round", sage.curves(found))
    yield Section("Judges", findings.judged(found))
    yield Section("Who read whom", sage.influence(found))
    yield Section("Checks", findings.checks(found))


def render(title: str, sections: Sequence[Section]) -> tuple[str, dict[str, bytes]]:
    """The page, and the files that it offers by name. What is empty is left out."""
    assets: dict[str, bytes] = {}
    used = Counter[str]()

    def links(stem: str, item: Figure | Table) -> dict[str, tuple[str, str]]:
        is_figure = isinstance(item, Figure)
        made = item.render() if is_figure else {"csv": item.csv(), "tex": item.latex()}
        used[key := f"{stem} {is_figure}"] += 1
        stem += f"-{used[key]}" * (used[key] > 1)
        assets.update({f"{stem}.{suffix}": content for suffix, content in made.items()})
        return {
            suffix: (f"{stem}.{suffix}", f"data:{_TYPES[suffix]};base64,{b64encode(data).decode()}")
            for suffix, data in made.items()
        }

    shown: list[tuple[Section, object]] = []
    for section in sections:
        items = [item for item in section.items if isinstance(item, Figure) or item.rows]
        if items or section.sentences:
            shown.append((section, [(i, links(section.prefix + i.name, i)) for i in items]))
    templates = Environment(
        loader=PackageLoader("kibitz.analysis.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(title=title, sections=shown), assets
