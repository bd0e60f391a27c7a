from kibitz.analysis import export, report
from kibitz.analysis.html import checks
from kibitz.engine import run
from support.brains import trader
from support.studies import study


def test_trimming_is_counted_for_an_agent_that_keeps_no_memory(server, tmp_path):
    server.respond = trader
    settings = study(server, ["ada"], days=15, conditions=["solo"], model={"context_tokens": 3000})
    path = run(settings, tmp_path / "run.db")
    cut = {(e["round"], e["stream"]) for e in export(path, "events") if e["kind"] == "trimmed"}

    [table] = (table for table in checks.tables(report(path)) if table.name == "history")

    shown = {cells.header: cells.texts for cells in table.cells}
    assert cut and shown["Trimmed"] == [str(len(cut))]
