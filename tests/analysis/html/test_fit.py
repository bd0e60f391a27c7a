"""Figures, tables and the page stay legible with awkward names, on a phone and in print."""

import io
import re
import subprocess
import warnings
from contextlib import contextmanager
from itertools import combinations

import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from playwright.sync_api import sync_playwright

from kibitz.analysis import write_report
from kibitz.analysis.html import drawing, lettering, populations, wording
from kibitz.analysis.html.page import Section, render
from kibitz.analysis.html.tables import Column, Table, pivot, text
from kibitz.engine import run
from kibitz.engine.log.reader import Store
from kibitz.replay import shadow
from support.leagues import run_tells
from support.programs import need
from support.studies import study

LONG = [f"Meta-Llama-3.1-{size}B-Instruct-Turbo" for size in (405, 70, 34, 13, 8)]
CHINESE = "通义千问大语言模型第三代指令微调版本七百二十亿参"
NAMES = [
    *LONG,
    CHINESE,
    "深度求索",
    "\N{GREEK SMALL LETTER ALPHA}-β",
    "Gödel",
    "bo",
    "cy",
    "di",
    "ed",
]


def faults_of(canvas):
    """Texts that overlap or leave the figure, and plots that are squeezed."""
    unused = set()
    for axis in (axis for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        ticks = dict(zip(axis.get_major_ticks(), axis.get_majorticklocs(), strict=False))
        for tick in axis.majorTicks:
            if not (axis.axes.axison and tick in ticks and low <= ticks[tick] <= high):
                unused.add(tick.label1)
    boxes = [
        # An annotation's own extent includes its leader.
        (found.get_text(), Text.get_window_extent(found))
        for found in canvas.findobj(Text)
        if found.get_visible() and found.get_text() and found not in unused
    ]
    for (one, a), (other, b) in combinations(boxes, 2):
        if a.padded(-0.5).overlaps(b.padded(-0.5)):
            yield f"{one!r} overlaps {other!r}"
    frame = canvas.bbox.padded(1)
    for name, box in boxes:
        if not (frame.contains(box.x0, box.y0) and frame.contains(box.x1, box.y1)):
            yield f"{name!r} is clipped"
    for axes in canvas.axes:
        if min(axes.bbox.width, 3 * axes.bbox.height) < 1.1 * canvas.dpi:
            yield f"a plot is {axes.bbox.width:.0f} by {axes.bbox.height:.0f} px"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A report on every kind of run, and what is wrong with each of its figures."""
    folder, faults = tmp_path_factory.mktemp("awkward"), []
    traders = dict.fromkeys(NAMES, "script/adopter") | {LONG[0]: "script/greedy"}
    crowd = study(None, traders, days=1, conditions=["social"], channels=["full", "none"])
    few = study(None, dict(list(traders.items())[3:6]), repeats=3, generations={})
    few["history"] = {"network": "ring"}
    games = {
        "arenas": ["hidden/magpie", "hidden/magpie@fixed"],
        "conditions": ["solo"],
        "options": {},
    }
    suite = study(None, dict.fromkeys([*LONG, CHINESE], "script/random"), **games)
    league = run_tells(folder, LONG, conditions=["social", "self"])
    swaps = {"replacements": ["script/habit", "script/random"], "control": True}
    runs = [league, shadow(league, folder / "shadow.db", focal=LONG[0], target=LONG[1], **swaps)]
    runs += [run(given, folder / f"{n}.db") for n, given in enumerate((crowd, few, suite))]
    laid_out = drawing.Figure.laid_out

    @contextmanager
    def measured(figure, stamp):
        with laid_out(figure, stamp) as canvas:
            faults.extend(f"{figure.name}: {fault}" for fault in faults_of(canvas))
            yield canvas

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        patch.setattr(drawing.Figure, "laid_out", measured)
        write_report(runs, folder / "report.html", folder / "files")
    return folder, faults


@pytest.mark.slow
def test_no_text_in_a_figure_overlaps_is_clipped_or_squeezes_the_plot(awkward):
    folder, faults = awkward
    drawn = {re.sub(r"^run\d-", "", path.stem) for path in (folder / "files").glob("*.svg")}

    assert faults == []
    assert drawn >= {
        *(f"figure-{number}" for number in ("2", "3", "4", "5", "5a", "5b", "6")),
        *("headline", "influence", "learning-curves", "transfer", "network", "lineage"),
    }


def test_the_measure_finds_names_that_overlap():
    def draw():
        canvas, (axes,) = drawing.panels(1, 1)
        axes.set_xticks(range(5), LONG)
        return canvas

    with drawing.Figure("f", "", "", draw).laid_out() as canvas:
        assert any("overlaps" in fault for fault in faults_of(canvas))


def test_a_name_that_no_font_can_draw_gets_a_stand_in_and_a_key():
    name = "\U00018b00\U00018b01"
    if lettering.family_of(name[0]):
        pytest.skip("a font for the Khitan script is installed")

    [key] = lettering.stand_ins(["ada", name])

    assert re.fullmatch(r"#\d{4}", drawing.label(name))
    assert key == f"{drawing.label(name)} is {name}"


def test_chinese_is_drawn_in_an_installed_font():
    need("fc-list", "install fontconfig")
    if not subprocess.check_output(["fc-list", ":lang=zh-cn"]):
        need("a Chinese font", "install one, such as fonts-wqy-microhei")

    assert drawing.label(CHINESE).replace("\n", "") == CHINESE


def test_every_latex_table_compiles_within_the_page_and_loses_no_row(awkward, tmp_path):
    program = need("pdflatex", "install TeX, for example Debian's texlive-latex-recommended")
    rows = [{"agent": f"row{n}x", "score": -1234567.0 * n} for n in range(200)]
    rows += [{"agent": name, "score": 1} for name in ("W" * 90, "ą«Ж»ñ😀 ~^\\{&%$#_<|>", "[1] *")]
    wide = {("full", f"{name}-{n}"): 1e9 for name in NAMES for n in range(3)}
    for table in (
        Table("long", "Long", rows, [*text("Agent"), Column("Score", wording.score)]),
        pivot("wide", "Wide", "Channel", wide, wording.score),
    ):
        (tmp_path / f"{table.name}.tex").write_bytes(table.files("Limits: β & 98%.")["tex"])
    files = [*tmp_path.glob("*.tex"), *(awkward[0] / "files").glob("*.tex")]
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[12pt]{article}\usepackage{booktabs}\textwidth=6.9in\textheight=8in"
        r"\begin{document}" + "".join(f"\\input{{{path}}}\n" for path in files) + r"\end{document}"
    )

    command = [program, "-interaction=batchmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)

    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert re.findall(r"^(?:!|Overfull|Missing character).*", log, re.MULTILINE) == []
    assert done.returncode == 0
    assert len(re.findall(r"row\d+x", (tmp_path / "long.tex").read_text())) == 200


_LOST = """() => [...document.querySelectorAll("th, td, img")].filter((cell) => {
  if (cell.closest(".on-screen")) return false;
  const box = cell.getBoundingClientRect(), frame = cell.closest(".wide");
  return !cell.checkVisibility() || box.right > document.documentElement.clientWidth + 1
    || getComputedStyle(frame).overflow !== "visible";
}).map((cell) => cell.closest("figure").querySelector("strong").textContent)"""
_SCALES = "[...document.images].map((image) => image.clientWidth / image.naturalWidth)"


@pytest.mark.slow
def test_the_page_fits_a_phone_at_a_legible_size_and_loses_nothing_in_print(awkward):
    program = need("chromium", "install Chromium, for example with apt")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((awkward[0] / "report.html").as_uri())

        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert min(page.evaluate(_SCALES)) > 0.99

        page.emulate_media(media="print")
        page.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins.
        assert set(page.evaluate(_LOST)) == set()


@pytest.mark.slow
def test_in_the_dark_a_band_shows_and_a_table_that_goes_on_has_a_shaded_edge():
    def draw():
        canvas, (axes,) = drawing.panels(1, 1)
        axes.fill_between([0, 1], 0, 1, color=drawing.PURPLE, alpha=0.12)
        axes.set_axis_off()
        return canvas

    tables = [
        pivot("t", "T", "A", {(r, f"c{n}"): 1 for r in "abc" for n in range(size)}, wording.score)
        for size in (2, 40)
    ]
    html, _ = render("", [Section("S", [drawing.Figure("f", "F", "", draw), *tables])])
    program = need("chromium", "install Chromium, for example with apt")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 390, "height": 800}, color_scheme="dark")
        page.set_content(html)
        figure, short, long = (
            imread(io.BytesIO(frame.screenshot()))[..., :3].mean(axis=2)
            for frame in page.locator(".wide:visible").all()
        )
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 703, "height": 1000})
        assert page.locator("table:visible").count() > len(tables)
        assert page.evaluate(_LOST) == []

    assert figure[len(figure) // 2, 150] - figure[2, 2] > 0.05
    assert short[-4, -3] == short[-4, 2]
    assert long[-4, -3] - long[-4, 2] > 0.05


def test_a_network_that_lies_on_a_straight_line_is_drawn(tmp_path):
    given = study(conditions=["social"], days=1, rounds=1, history={"network": "line"})
    with Store(run(given, tmp_path / "run.db")) as store:
        network = next(populations.items(store))

    with network.laid_out() as canvas:
        assert list(faults_of(canvas)) == []
