"""Puts the reports of one or more runs on a page, and in a folder."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from ...engine.errors import BadInput
from ...engine.log.reader import Store, StrPath
from ...engine.outputs import Outputs, files_of
from ...engine.web import base_css
from ..comparing import between_runs, paths_of
from ..contrasts.comparisons import Contrast
from ..headlines import Headline
from ..results import Report, report
from . import checks, comparison, contrasts, leagues, populations, sage, suites
from . import wording as w
from .drawing import Figure, width_px
from .lettering import stand_ins
from .methods import methods
from .settings import portable, settings
from .tables import Table

T = TypeVar("T")

MOST_ROWS = 500
"""Of a table on the page. Its files have them all."""
_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "csv": "text/csv", "tex": "text/plain"}


@dataclass
class Section:
    title: str
    items: Iterable[Figure | Table] = ()
    sentences: list[str] = field(default_factory=list[str])
    headline: Headline | None = None
    stamp: str = ""
    """The limits that each of its figures and tables carries."""
    prefix: str = ""
    """Keeps the file names of several runs apart."""


class _Shown(NamedTuple):
    item: Figure | Table
    number: str
    links: dict[str, tuple[str, str]]
    """By suffix, the file's name and its content as an address."""
    width_px: int


def write_report(
    runs: StrPath | Sequence[StrPath], out: StrPath | None = None, files: StrPath | None = None
) -> list[Path]:
    """Writes the page to `out`, and every figure and table into `files`. Returns what it wrote."""
    if not runs or not (out or files):
        raise BadInput("a report needs at least one run, and `out` or `files` to write to.")
    if out and Path(out).suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"the page cannot be written to {out}. Name a file such as report.html.")
    reports, studies = dict[str, Report](), dict[str, dict[str, str]]()
    sections, kept = dict[str, list[Section]](), list[Path]()
    for name, path in (paths := paths_of(runs)).items():
        reports[name] = found = _publishable(report(path, influence=True), Report)
        with Store(path) as store:
            studies[name], sections[name] = settings(store.opened()), _sections(found, store)
            kept += files_of(store)
    shown = next(iter(sections.values()))
    if len(paths) > 1:
        between = _publishable(list(between_runs(list(paths.values()))), list[Contrast])
        stamps = ((name, found.headline.stamp) for name, found in reports.items())
        stamp = " ".join(f"{name}: {own}" for name, own in stamps if own)
        shared = [
            Section("The runs side by side", comparison.items(reports, studies), stamp=stamp),
            Section("The runs against each other", contrasts.tables(between), stamp=stamp),
        ]
        shown = list(_together(sections, shared))
    page, assets = render(", ".join(reports), shown)
    written = {Path(files) / name: content for name, content in assets.items()} if files else {}
    if out:
        written[Path(out)] = page.encode()
    with Outputs(kept) as outputs:
        outputs.write(written, parents=True)
    return list(written)


def _publishable(found: T, kind: type[T]) -> T:
    return msgspec.convert(portable(msgspec.to_builtins(found)), kind)


def _together(runs: dict[str, list[Section]], shared: list[Section]) -> Iterator[Section]:
    for number, (name, own) in enumerate(runs.items(), 1):
        for section in own:
            section.title, section.prefix = f"{name}: {section.title}", f"run{number}-"
    yield from (own[0] for own in runs.values())
    yield from shared
    yield from (section for own in runs.values() for section in own[1:])


def _sections(found: Report, store: Store) -> list[Section]:
    body = {title: list(items) for title, items in _results(found, store)}
    if found.headline.contrasts:
        lead = [contrasts.lead(found.headline.contrasts)]
    else:
        figures = ((own, i) for own in body.values() for i in own if isinstance(i, Figure))
        own, first = next(figures, (None, None))
        lead = [own.pop(own.index(first))] if own and first else []
    sections = [
        Section("In brief", lead, list(_key(found)), found.headline),
        *(Section(title, items) for title, items in body.items()),
        Section("Checks", checks.tables(found), list(checks.sentences(found))),
    ]
    for section in sections:
        section.stamp = found.headline.stamp
    sentences, tables = methods(store, found)
    return [*sections, Section("Methods", tables, sentences)]


def _results(found: Report, store: Store) -> Iterator[tuple[str, Iterable[Figure | Table]]]:
    yield "Rivals", leagues.items(found)
    if found.influence_test:
        yield "Contrasts", contrasts.tables(found.contrasts)
    if found.is_partial:
        return  # Its other rows describe a part of the parent's past.
    for suite in dict.fromkeys(map(suites.suite_of, found.learning)):
        yield f"Learning in {suite}", suites.items(found, suite)
    yield "In the group and alone", sage.effects(found)
    yield "History channels", sage.channels(found)
    yield "Contrasts", contrasts.tables(found.contrasts)
    yield "Round by round", sage.curves(found)
    yield "Judges", checks.judged(found)
    yield "The population", populations.items(store)
    yield "Who read whom", sage.influence(found)


def _key(found: Report) -> Iterator[str]:
    names = (name for row in found.scores for name in (row.agent, row.arena, *row.levels.values()))
    if key := w.listed(stand_ins(names)):
        yield (
            f"No installed font has the letters of some names, so in the figures {key}. Install a "
            "font that has them, such as Noto Sans, and write the report again."
        )


def render(title: str, sections: Sequence[Section]) -> tuple[str, dict[str, bytes]]:
    """The page, and the files that it offers by name. What is empty is left out."""
    assets: dict[str, bytes] = {}
    used = Counter[str]()

    def show(section: Section, item: Figure | Table) -> _Shown:
        kind, stem = type(item).__name__, section.prefix + item.name
        used.update([kind, key := f"{stem} {kind}"])
        stem += f"-{used[key]}" * (used[key] > 1)
        made = item.files(section.stamp)
        assets.update({f"{stem}.{suffix}": content for suffix, content in made.items()})
        links = {
            suffix: (f"{stem}.{suffix}", f"data:{_TYPES[suffix]};base64,{b64encode(data).decode()}")
            for suffix, data in made.items()
        }
        return _Shown(item, f"{kind} {used[kind]}", links, width_px(made.get("svg", b"")))

    shown: list[tuple[Section, list[_Shown]]] = []
    for section in sections:
        items = [show(section, i) for i in section.items if isinstance(i, Figure) or i.rows]
        if items or section.sentences or section.headline:
            shown.append((section, items))
    templates = Environment(
        loader=PackageLoader("kibitz.analysis.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        title=title, sections=shown, base_css=base_css(), most_rows=MOST_ROWS, score=w.score
    )
    return page, assets
