import json
import sqlite3
from contextlib import closing
from hashlib import sha256
from random import Random

import pytest
from msgspec import Raw

from kibitz.analysis import status
from kibitz.engine import BadInput, run
from kibitz.engine.log.events import Observed, Replied, Stored, encode
from kibitz.engine.log.reader import Row, Store
from kibitz.engine.parts import Requests, name_of, rebuild
from support.brains import trader
from support.logs import logged_requests
from support.server import Answer
from support.studies import measured, study


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE events SET body = ''",
        "DELETE FROM events",
        "UPDATE parts SET body = ''",
        "DELETE FROM parts",
    ],
)
def test_the_log_refuses_to_be_edited(server, tmp_path, edit):
    path = run(study(server, ["ada"], days=1, rounds=1), tmp_path / "run.db")

    with closing(sqlite3.connect(path)) as db, pytest.raises(sqlite3.Error, match="append-only"):
        db.execute(edit)


@pytest.mark.slow
@pytest.mark.parametrize("actions", ["tools", "json", "text"])
def test_every_request_rebuilds_byte_for_byte(server, tmp_path, actions):
    def chatty(request):
        words = f'«{len(request.raw)}» "naïve" \\ \u2028 🎲\n' * 8
        return Answer(words, trader(request).calls, reasoning=words)

    server.respond = chatty
    settings = study(
        server,
        model={"actions": actions, "seed": 3},
        channels=["full", "summary"],
        summary={"model": "ada"},
        options={"drugwars": {"days": 3, "max_turns": 3}},
    )

    path = run(measured(settings), tmp_path / "run.db")

    assert server.count > 50
    assert sorted(logged_requests(path)) == sorted(request.raw for request in server.requests)


def test_the_log_grows_linearly_while_requests_grow_quadratically(server, tmp_path):
    def play(days):
        server.requests.clear()
        settings = study(server, ["ada"], days=days, rounds=1, conditions=["solo"])
        with Store(run(settings, tmp_path / f"{days}.db")) as store:
            stored = store.value("SELECT sum(length(body)) FROM events WHERE round = 1")
            stored += store.value("SELECT sum(length(body)) FROM parts")
        calls = len(server.requests)
        return stored / calls, sum(len(request.raw) for request in server.requests) / calls

    server.respond = trader
    (short_stored, short_sent), (long_stored, long_sent) = play(25), play(125)

    assert long_sent > 2.5 * short_sent
    assert long_stored < 1.1 * short_stored


def test_a_reply_stores_no_field_that_is_at_its_default(server, tmp_path):
    server.respond = trader

    with Store(run(study(server, ["ada"], days=1, rounds=1), tmp_path / "run.db")) as store:
        fields = set(json.loads(store.value("SELECT body FROM events WHERE kind = 'replied'")))

    assert "usage" in fields
    assert not fields & {"held_usd", "seconds", "status"}


def _fresh(dice):
    return (dice.choice("aé🎲") * dice.choice([0, 1, 20, 70, 600])).encode() + dice.choice(
        [b"", b"%d" % dice.randrange(1000)]
    )


def _edited(parts, dice):
    cut, end = sorted(dice.randint(0, len(parts)) for _ in range(2))
    new = [_fresh(dice) for _ in range(dice.randrange(4))]
    extended, trimmed = parts + new, parts[:cut] + parts[end:] + new
    rebuilt = dice.sample(parts + new, len(parts))
    return dice.choice([extended, extended, extended, trimmed, rebuilt, parts[:cut], new])


@pytest.mark.parametrize("seed", range(20))
def test_extended_trimmed_and_rebuilt_requests_all_come_back_exactly(seed):
    dice, rows, kept, expected = Random(seed), [], {}, []
    requests, parts = [Requests(), Requests()], [[], []]

    for _ in range(120):
        seat, tail = dice.randrange(2), _fresh(dice)
        parts[seat] = _edited(parts[seat], dice)
        rows.append(Row(len(rows), b"", encode(Observed(_fresh(dice).decode())), ""))
        whole = b"".join([*parts[seat], tail])

        digest = requests[seat].advance(parts[seat], tail)
        pieces = requests[seat].pieces([(r.seq, r.body) for r in rows[-4:]], kept.__setitem__)

        assert digest == sha256(whole).hexdigest()[:16]
        if dice.random() < 0.7:  # A request that the log answers needs no body.
            assert requests[seat].body() == whole
        if dice.random() < 0.2:
            requests[seat].retract()
            continue
        reply = Replied(
            request=digest, parts=pieces, seat=seat, agent="", model="", finish="", body=Raw(b"0")
        )
        rows.append(Row(len(rows), b"", encode(reply), ""))
        expected.append(whole)

    assert [b"".join(parts) for _, _, parts in rebuild(rows, kept.__getitem__)] == expected


def test_a_short_opening_is_shared_between_streams_but_a_later_part_of_its_size_is_not():
    kept, opening, later = {}, b"a" * 200, b"b" * 200
    requests = Requests()

    requests.advance([opening], b"]")
    assert requests.pieces([], kept.__setitem__) == [Stored(name_of(opening)), "]"]
    requests.advance([opening, later], b"]")
    assert requests.pieces([], kept.__setitem__) == [(0, 1), later.decode(), "]"]

    assert list(kept.values()) == [opening]


def test_a_text_is_found_after_another_that_begins_alike():
    one, other, requests = b"a" * 100 + b"1", b"a" * 100 + b"2", Requests()
    requests.advance([other], b"]")

    assert requests.pieces([(7, one + other)], None) == [(7, 101, 202), "]"]


def test_trimming_a_long_request_stores_none_of_it_again():
    requests, parts = Requests(), [b"%03d" % n * 30 for n in range(100)]
    requests.advance(parts, b"]")

    requests.advance(parts[:2] + parts[50:], b"]")

    assert requests.pieces([], None) == [(0, 2), (50, 101)]


def _execute(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.execute(sql)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "not a kibitz run"),
        (lambda path: path.write_text("my notes\n" * 200), "not a kibitz run"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: _execute(path, "PRAGMA application_id = 7"), "another program's"),
        (lambda path: _execute(path, "PRAGMA user_version = 99"), "Upgrade kibitz"),
    ],
)
def test_a_file_that_is_no_sound_run_is_named_and_left_alone(tmp_path, spoil, message):
    path = run(study(), tmp_path / "run.db")
    spoil(path)
    before = path.read_bytes()

    for use in (status, lambda path: run(study(), path)):
        with pytest.raises(BadInput, match=message):
            use(path)

    assert path.read_bytes() == before
