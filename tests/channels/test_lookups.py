"""The history tools during play, and their ranked search."""

import json
from random import Random

import pytest

from kibitz.agents.external.single_player import LABEL, visit
from kibitz.analysis import export
from kibitz.engine import Action, Document, run
from kibitz.engine.history.search import Indexes
from kibitz.engine.study.load import load
from kibitz.replay import fork, replay
from support import studies
from support.brains import trader
from support.server import Answer, ModelServer, Request
from support.task_files import SUMS, asked, study

PLAY = {"delivery": "play", "calls": 2}


def documents(texts):
    return [Document(f"d{n}", text, round=1) for n, text in enumerate(texts)]


def best(indexes, held, text):
    return [document.id for document, _ in indexes.search(held, text, 5)]


def test_rare_words_count_most_also_in_the_oldest_of_many_documents():
    held = documents(["The Ducks lay eggs.", "the hens lay eggs", "鸭子下蛋", *["the end"] * 2000])

    assert best(Indexes(), held, "how many eggs do the ducks lay?")[:2] == ["d0", "d1"]
    assert best(Indexes(), held, "几只鸭") == ["d2"]
    assert best(Indexes(), held, '" OR * NEAR(') == []


def test_a_result_depends_on_the_readers_documents_alone():
    dice, shared = Random(1), Indexes()
    held = documents(" ".join(map(str, dice.choices(range(30), k=9))) for _ in range(1500))
    views = [held[:40], held, held[:700], held[:300] + held[900:], held[5:], held[:40]]

    for view in views:
        for text in ("1 2 3", "7", "29 4 11 16"):
            assert best(shared, view, text) == best(Indexes(), view, text)
        if dice.random() < 0.5:
            shared.next_round()


def test_a_pool_that_grows_is_read_once():
    reads, indexes, pool = [], Indexes(), []

    for number in range(5):
        text = lambda number=number: reads.append(number) or "word"  # noqa: E731
        pool = [*pool, Document(f"d{number}", text, round=number, size=4)]
        assert len(best(indexes, pool, "word")) == len(best(indexes, [*pool], "word")) == len(pool)
        indexes.next_round()

    assert reads == [0, 1, 2, 3, 4]


def said(actions, tool, text):
    arguments = {"answer" if tool == "answer" else "text": text}
    if actions == "tools":
        return Answer(calls=[(tool, arguments)])
    if actions == "json":
        return Answer(json.dumps({"action": {"tool": tool, "arguments": arguments}}))
    return Answer(f"ACTION: {tool} {text}")


def reads_of(path):
    return [event for event in export(path, "events") if event["kind"] == "read"]


@pytest.mark.parametrize("actions", ["tools", "json", "text"])
def test_a_model_looks_up_the_pool_of_correct_answers_and_that_is_no_move(tmp_path, actions):
    def respond(request):
        if "search_history" in request.text and len(request.messages) == 2:
            return said(actions, "search_history", "what is LOOKUP plus")
        return said(actions, "answer", str(2 * asked(request) + asked(request) % 2))

    with ModelServer(respond) as server:
        settings = study(tmp_path, {"a": "m", "b": "m"}, SUMS, server, history=PLAY, rounds=3)
        settings["models"]["m"]["actions"] = actions
        path = run(settings | {"channels": ["successes"]}, tmp_path / "run.db")

    episodes = list(export(path, "episodes"))
    right = [f"r{e['round']}/{e['stream'][5:]}" for e in episodes if e["score"] and e["round"] < 3]
    assert {name for read in reads_of(path) for name in read["documents"]} == {*right} != set()
    assert {(e["round"] > 1, e["calls"], e["moves"], e["faults"]) for e in episodes} == {
        (False, 1, 1, 0),
        (True, 2, 1, 0),
    }
    results = [r.messages[-1]["content"] for r in server.requests if len(r.messages) > 2]
    assert len(results) == 8
    assert all("Correct." in text and "LOOKUP" not in text for text in results)
    assert {call["purpose"] for call in export(path, "calls")} == {"play"}
    assert replay(path).ok


def test_a_model_that_only_looks_things_up_runs_out_of_calls_and_then_of_tries(tmp_path):
    def respond(request):
        tool = "search_history" if "search_history" in request.tools else "answer"
        return said("tools", tool, "1")

    with ModelServer(respond) as server:
        settings = study(tmp_path, {"a": "m"}, SUMS, server, {"per_round": 1}, history=PLAY)
        path = run(settings, tmp_path / "run.db")

    last = list(export(path, "episodes"))[-1]
    assert (last["calls"], last["faults"], last["ending"]) == (5, 3, "unanswered")
    assert len(reads_of(path)) == 2
    assert server.requests[-1].messages[-1]["content"].startswith("No history calls are left.")


def test_lookups_and_moves_in_one_reply_are_never_mixed_up(tmp_path):
    look, move = ("list_history", {}), ("get_state", {})

    def respond(request):
        made = sum(message["role"] == "assistant" for message in request.messages)
        if "list_history" not in request.tools or made > 1:
            return trader(Request(request.raw.replace(b"list_history", b"another")))
        return Answer(calls=[move, look] if made else [look, look, move])

    with ModelServer(respond) as server:
        options = {"drugwars": {"days": 3, "actions_per_reply": 3}}
        settings = studies.study(server, ["ada"], options=options, conditions=["social"])
        path = run(settings | {"history": PLAY | {"calls": 9}}, tmp_path / "run.db")
        last = server.requests[-1]
        child = fork(path, tmp_path / "child.db", 2, episode="play/ada/1", step=2)

    assert len(reads_of(path)) == 2
    assert last.text.count("in separate replies") == 2
    assert {row["faults"] for row in export(path, "episodes")} == {0}
    assert replay(path).ok
    assert replay(child).ok


def test_a_person_looks_things_up_too(tmp_path):
    texts = []

    class Person:
        async def ask(self, prompt):
            texts.append(prompt.text)
            if len(prompt.tools) > 1 and not prompt.earlier:
                return Action("search_history", {"text": "plus"})
            return Action("answer", {"answer": "1"})

        async def finish(self, prompt):
            pass

    settings = study(tmp_path, {LABEL: "human"}, options={"per_round": 1}, history=PLAY)
    path = visit(Person(), load(settings, out=tmp_path / "run.db"))

    assert len(texts) == 3
    assert texts[0] in json.loads(texts[2].split("\n")[0])["excerpt"]
    assert replay(path).ok


def test_a_users_script_looks_things_up_and_passes_the_quick_check(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from kibitz.engine import Action, Script\n"
        "class Counter(Script):\n"
        "    def move(self, game):\n"
        "        rows = self.history and self.history.call(Action('list_history')).split('\\n')\n"
        "        return Action('answer', {'answer': str(len(rows or ()))})\n"
    )
    agents = {"a": f"script/{tmp_path}/mine.py:Counter", "b": "m"}
    with ModelServer(lambda _: said("tools", "answer", "1")) as server:
        path = run(study(tmp_path, agents, SUMS, server, history=PLAY), tmp_path / "run.db")

    assert [r["answer"] for r in export(path, "tasks") if r["agent"] == "a"] == [*"0055"]
