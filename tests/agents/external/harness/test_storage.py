import json
import os
from random import Random

import pytest

from kibitz.agents.external.requests import allowed
from kibitz.agents.models.config.routes import Route
from kibitz.engine import BadInput
from kibitz.engine.log import folders as files
from kibitz.engine.study.settings import Model


def size(parts):
    return sum(map(len, parts.values()))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder" / "deep").mkdir(parents=True)
    return tmp_path / "folder"


def test_only_regular_files_come_back_and_only_from_the_parts_gathered(folder, tmp_path):
    written = {"deep/big": Random(1).randbytes(100_000), "empty": b"", os.fsdecode(b"\xff"): b"x"}
    for name, content in written.items():
        (folder / name).write_bytes(content)
    (folder / "empty").chmod(0o700)
    (tmp_path / "secret").write_text("private")
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    parts, names, copy = {}, set(), tmp_path / "copy"

    saved = files.save(folder, parts.__setitem__)
    files.gather_folder(saved, parts.get, names)
    files.restore(saved, {name: parts[name] for name in names}.get, copy)

    back = {str(p.relative_to(copy)): p.read_bytes() for p in copy.rglob("*") if not p.is_dir()}
    assert back == written
    assert [name for name in written if os.access(copy / name, os.X_OK)] == ["empty"]


def test_a_file_that_grows_is_not_stored_again(folder):
    parts, dice = {}, Random(1)
    for _ in range(20):
        with (folder / "log").open("ab") as log:
            log.write(dice.randbytes(100_000))
        files.save(folder, parts.__setitem__)

    assert size(parts) < 1.2 * 20 * 100_000


def test_too_large_a_folder_stores_nothing_and_a_damaged_one_is_not_restored(folder, tmp_path):
    (folder / "a").write_bytes(b"a" * 10_000)
    parts = {}

    with pytest.raises(files.TooLarge):
        files.save(folder, parts.__setitem__, max_bytes=10_000)
    assert parts == {}
    saved = files.save(folder, parts.__setitem__)
    with pytest.raises(BadInput, match="missing or altered"):
        files.restore(saved, lambda name: parts[name].replace(b"aaaaaaaaaa", b"b"), tmp_path)


def test_requests_are_stored_linearly_though_a_cache_mark_moves():
    route = Route(Model("anthropic/claude-sonnet-4-5"))

    def stored(calls):
        parts, turns = {}, [{"role": "user", "content": f"{n} " * 100} for n in range(100, 500)]
        for number in range(calls):
            marked = turns[number] | {"cache_control": {"type": "ephemeral"}}
            body = {"system": "Rules. " * 2000, "messages": [*turns[:number], marked]}
            allowed(json.dumps(body).encode(), route, False, None, parts.__setitem__)
        return size(parts)

    assert stored(200) < 2 * stored(100)
