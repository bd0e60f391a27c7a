"""What a plug-in hands over is checked before it is logged, and the error names its line."""

import math
import re
from functools import partial
from pathlib import Path

import msgspec
import pytest

from kibitz.analysis import report, status, write_report
from kibitz.engine import BadInput, run
from kibitz.engine.log.journal import Stream
from kibitz.engine.plugins.returns import LARGEST_FIGURE
from kibitz.replay import check, replay
from support.cli import kibitz
from support.logs import logged_results
from support.own_code import ARENA, own_study, place_of, write
from support.server import ModelServer
from support.studies import scores

STEP, OUTCOMES = 'Step(after, "Added.")', '[Outcome(self.total, details={"moves": self.moves})]'
MOVE, YOURS = 'Action("add", {"n": self.random.randrange(3)})', 'f"For {past.reader}."'
ASKED = "[*memory, await lesson.ask([episode.text])]"

# For each hook: its result, and when it slips. That is in round 2, which no quick check reaches.
HOOKS = {
    "ending": ('"done" if self.moves == 2 else None', "self.round == self.moves == 2"),
    "turn": ("return 0", "self.round == 2"),
    "tools": ("[ADD]", "self.round == 2"),
    "scene": ('"A sum."', "self.round == 2"),
    "drawing": ('{"total": self.total}', "self.round == 2 and self.moves"),
    "view": ('f"Round {self.round}, total {self.total}."', "self.round == 2 and self.moves"),
    "respelt": ("return action", "self.round == 2"),
    "apply": (STEP, "self.round == 2"),
    "finish": ("return self\n", "self.round == 2"),
    "record": ("return []", "self.round == 2"),
    "outcomes": (OUTCOMES, "self.round == 2"),
    "start": ("Sum(world.round)", "world.round == 2"),
    "read": ('history.call(Action("list_history"))', "reader.round == 2"),
    "move": (MOVE, "game.round == 2"),
    "shown": (f'Document("yours", {YOURS}, round=1)', "past.latest.champion.details"),
    "review": (ASKED, "'Added' in episode.text"),
    "brief": ("memory[-1:]", "now.tools and memory"),
}
BAD_RESULTS = [
    ("ending", "True", "a reason as text"),
    ("turn", "-1", "one of the table's seats"),
    ("tools", "ADD", "a list of Tools"),
    ("tools", "[Tool('add', 'Add.', {'n': {'type': int}})]", "JSON as the schema of add"),
    ("scene", "None", "must give text"),
    ("drawing", "{'total': object()}", "JSON as its drawing"),
    ("view", "7", "must give text"),
    ("view", "'\\ud800'", "no lone surrogate"),
    ("respelt", "None", "an Action"),
    ("apply", "after", "a Step"),
    ("apply", "Step(after, 'No.', refused=True)", "`refused` is an error code"),
    ("apply", "Step(after, 'No.', 'bad', fallback=Action(1))", "an Action with a name"),
    ("apply", "Need('wroker', [], print)", "a Need of a service"),
    ("apply", "Need('worker', ['math:floor', object()], print)", "JSON as a Need's request"),
    ("finish", "None", "a Game"),
    ("record", "['Done.']", "a list of Sections"),
    ("outcomes", "[Outcome(1e308)]", "a finite number within"),
    ("outcomes", "[Outcome(__import__('numpy').float32('inf'))]", "a finite number within"),
    ("outcomes", "[Outcome(10**400)]", "a finite number within"),
    ("outcomes", "[Outcome(1, details={'who': 'me'})]", "the detail who"),
    ("outcomes", "[Outcome(1, facts=['x'])]", "a dictionary"),
    ("outcomes", "[Outcome(1, facts={'reference': 1e-320})]", "`reference`"),
    ("outcomes", "[Outcome(1), Outcome(2)]", "one outcome per seat"),
    ("start", "Sum", "a Game"),
    ("read", "None", "must give text"),
    ("move", "'add'", "an Action"),
    ("move", "Action('add', [1])", "a dictionary of JSON"),
    ("shown", "'Hello.'", "must give Documents"),
    ("shown", "Document(7, 'Hello.', round=1)", "a Document's id"),
    ("shown", "Document('yours', 'Hello.', round='1')", "a Document's round"),
    ("review", "None", "the memory"),
    ("review", "[7]", "`memory_type`"),
    ("brief", "[7]", "text in each piece"),
]
BAD_LINES = [
    ("apply", "sys.exit(0)", "SystemExit(0)"),
    ("move", "sys.exit('Bye.')", "SystemExit('Bye.')"),
    ("shown", "sys.exit()", "SystemExit()"),
    ("review", "sys.exit(3)", "SystemExit(3)"),
    ("start", "Sum(2, random.randrange(9))", "global `random`"),
    ("apply", "Step(after, str(random.seed() or random.random()))", "global `random`"),
    ("apply", "__import__('os').chdir('..')", "the working folder"),
    ("shown", "past.latest.champion.details.pop('moves')", "changes the past"),
    ("review", "await __import__('asyncio').gather(bye())", "SystemExit(4)"),
    ("finish", "Need('worker', ['helper:f'], lambda _: self)", "Install helper"),
    ("view", "__import__('msgspec').json.decode('{')", "DecodeError"),
    ("finish", "Need('judges', ['nobody'], lambda _: self)", "`judges` cannot read"),
    ("read", "history.call('list_history')", "an Action"),
    ("review", "await lesson.ask([7])", "text in each piece"),
]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with ModelServer() as server:
        path = run(write(tmp_path_factory.mktemp("clean"), own_study(server)))
    return logged_results(path), server.count


def slip(hook, bad):
    sound, when = HOOKS[hook]
    start, good, end = re.fullmatch(r"(return |)(.*)(\n?)", sound).groups()
    return sound, f"{start}({bad}) if {when} else ({good}){end}"


@pytest.mark.slow
@pytest.mark.parametrize(("hook", "bad", "message"), BAD_RESULTS + BAD_LINES)
def test_a_slip_is_named_loses_no_reply_and_resumes_once_corrected(
    server, clean, hook, bad, message
):
    bye = "SEEN = {}", "async def bye(): sys.exit(4)"
    file = write(".", own_study(server), *slip(hook, bad), *bye)

    with pytest.raises(BadInput) as caught:
        run(file)

    said, place = str(caught.value), re.search(r"own\.py, line (\d+)", str(caught.value))
    if (hook, bad, message) in BAD_LINES:
        assert place[0] == place_of("exit(4)" if "bye" in bad else bad)
    else:
        first = int(place_of(f"def {hook}(").rpartition(" ")[2])
        assert int(place[1]) == first - (hook in ("ending", "turn", "read"))  # The decorator's.
    assert message in said and "round 2" in said
    assert (status("s.db").state, status("s.db").calls) == ("failed", server.count)
    assert replay(run(write(".", own_study(server)))).ok
    assert (logged_results("s.db"), server.count) == clean


@pytest.mark.parametrize(
    ("sound", "broken", "line", "message"),
    [
        ("version = 1", "version = '1.0'", "version =", "a whole number"),
        ('rules = "Add."', "rules = None", "rules =", "must give text"),
        ('    rules = "Add."\n', "", "class Sums", "NotImplementedError"),
        ('{"random": Adder}', '{"random": Adder(0)}', "scripts =", "a subclass of Script"),
        ("version = 1", "def __init__(self, options): pass", "__init__", "super().__init__"),
        ("def view(self, seat)", "def view(self)", "def view", "takes 1 positional argument"),
        ("async def review(self, memory, episode, lesson):\n        return " + ASKED,
         "def review(self, memory, episode, lesson): return []", "def review", "async def"),
        ("def shown(past)", "def shown(past, k)", "def shown", "missing 1 required"),
        ("SEEN = {}", "sys.exit(0)", "sys.exit", "SystemExit"),
        ("    pass", "    rounds: int = 10", "rounds:", "Rename yours"),
        ("    pass", "    worlds: int = 3", "worlds:", "Rename yours"),
        ("    pass", "    limit: float = float('inf')", "limit:", "which JSON can hold"),
    ],
)  # fmt: skip
def test_a_slip_that_shows_at_once_is_named_before_any_call(server, sound, broken, line, message):
    file = write(".", own_study(server), sound, broken)

    with pytest.raises(BadInput, match=re.escape(message)) as caught:
        run(file)

    assert place_of(line) + ":" in str(caught.value)
    assert server.count == 0 and not Path("s.db").exists()


def test_what_follows_a_need_is_checked_too():
    need = "Need('worker', ['math:floor', 1.5], lambda n: {})"

    with pytest.raises(BadInput, match="must give a Step, and gave 1") as caught:
        run(write(".", own_study(), STEP, need.format("n")))

    assert place_of("lambda") in str(caught.value)
    assert replay(run(write(".", own_study(), STEP, need.format(STEP)))).complete


def test_an_arena_that_changes_what_it_is_given_changes_nothing_in_the_log(server, clean):
    path = run(write(".", own_study(server), 'arguments["n"]', 'arguments.pop("n")'))

    assert logged_results(path) == clean[0]


def test_an_arena_that_changes_earlier_facts_gets_them_whole_the_next_time():
    edits = 'details={"moves": self.moves}', 'facts={"seen": [10]}'
    edits += "Sum(world.round)", "Sum(1, sum(f['seen'].pop() for f in world.earlier))"

    path = run(write(".", own_study(rounds=3), *edits))

    assert [score // 10 for score in sorted(scores(path).values())] == [0, 0, 1, 1, 2, 2]


def test_a_channel_with_no_end_is_named(monkeypatch):
    monkeypatch.setattr("kibitz.engine.history.offers._MOST_DOCUMENTS", 100)
    endless = "while True: yield past.latest.leaderboard"

    with pytest.raises(BadInput, match="`shown` gives one reader more than 100 Documents"):
        run(write(".", own_study(), f"yield {HOOKS['shown'][0]}", endless))


@pytest.mark.slow
def test_check_finds_an_ending_that_is_true():
    write(".", own_study(), '"done" if self.moves == 2 else None', "self.moves == 2")

    assert "a reason as text" in " ".join(check(ARENA))


def test_what_can_be_read_one_way_only_is_taken():
    edits = '"done" if self.moves == 2 else None', "self.moves == 2 and Why.DONE"
    edits += "SEEN = {}", "import enum, numpy\nclass Why(str, enum.Enum): DONE = 'done'"
    edits += "return 0", "return numpy.int64(0)", "Outcome(self.total", "Outcome(numpy.float32(2)"

    path = run(write(".", own_study(channels=["full"]), *edits))

    assert replay(path).ok and set(scores(path).values()) == {2}
    assert not any(b"Why" in body for body in logged_results(path).values())


@pytest.mark.slow
def test_the_largest_scores_give_a_report_of_finite_figures():
    settings = own_study(conditions=["social", "self"], repeats=3)
    largest = f"Outcome({LARGEST_FIGURE} * (-1) ** self.total"

    path = run(write(".", settings, "Outcome(self.total", largest))

    assert all(math.isfinite(e.delta + (e.low or 0) + (e.high or 0)) for e in report(path).effects)
    write_report([path], "page.html")


@pytest.mark.slow
def test_the_command_exits_with_2_when_a_plug_in_exits_with_0(server):
    write(".", own_study(server), *slip("apply", "sys.exit(0)"))

    done = kibitz("run", "s.toml", cwd=".")

    assert done.returncode == 2
    assert place_of("sys.exit") in done.stderr and "Traceback" not in done.stderr


def _but_not_in_learning(stream, effect=Stream.effect):
    return None if stream.place.purpose == "learn" else partial(effect, stream)


@pytest.mark.parametrize(
    ("own", "wrong"),
    [
        ("engine.runtime.episode.trace", len),
        ("engine.runtime.episode.Counter", {str: partial(msgspec.json.decode, "{")}),
        ("channels.tools._json", len),
        ("engine.log.journal.Stream.effect", property(_but_not_in_learning)),
    ],
    ids=["in an episode", "in decoding", "below a script", "below a method"],
)
def test_a_fault_of_kibitzs_own_is_not_the_users(server, clean, monkeypatch, own, wrong):
    with monkeypatch.context() as patch:
        patch.setattr("kibitz.engine.study.resolved.ResolvedStudy.risks_paid_work", False)
        patch.setattr(f"kibitz.{own}", wrong)
        with pytest.raises(RuntimeError, match="a fault in kibitz"):
            run(write(".", own_study(server)))

    assert (logged_results(run("s.toml")), server.count) == clean


@pytest.mark.slow
def test_the_command_shows_its_own_fault_as_a_traceback():
    write(".", own_study())
    Path("sitecustomize.py").write_text("import kibitz.engine.runtime.episode as e\ne.trace = len")

    done = kibitz("run", "s.toml", cwd=".", env={"PYTHONPATH": "."})

    assert done.returncode == 1
    assert "a fault in kibitz" in done.stderr and "Correct it" not in done.stderr
