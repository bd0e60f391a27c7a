"""A study's tasks, checked, and which of them each episode gets."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from random import Random

from cachetools import LRUCache, cached
from msgspec.structs import replace

from ...engine.arena import World
from ...engine.errors import BadInput
from ...engine.plugins.files import study_file
from ...engine.seeds import derive
from .options import TaskOptions
from .rows import ENDINGS, BadRow, Rows, folded
from .scorers import Own, Scorer
from .task import Task, TaskReader

_KEPT_NUMBERS = 16_000_000

_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2212", "''\"\"--")


class TaskSet:
    def __init__(self, options: TaskOptions, scorer: Scorer) -> None:
        held_out = options.held_out or 0
        self._is_fixed_world = options.worlds == "fixed"
        name = held_out if isinstance(held_out, str) else ""
        is_a_file = name.lower().endswith(ENDINGS)
        self.tasks = _read(options.file, "file", "" if is_a_file else name, scorer)
        if is_a_file:
            others = _read(name, "held_out", "", scorer)
            clash = not {t.id for t in self.tasks}.isdisjoint(t.id for t in others)
            self.tasks += (replace(t, id=f"{name}:" * clash + t.id, is_marked=True) for t in others)
        self._marked = _distinct([task for task in self.tasks if task.is_marked])
        self.held_out = held_out if isinstance(held_out, int) else len(self._marked)
        if name and not self._marked:
            raise BadInput(f"{name} marks no task. Set it to true in some.", *_key("held_out"))
        self._shuffled = cached(LRUCache[object, "array[int]"](_KEPT_NUMBERS, len))(_shuffled)
        self._practice = cached(LRUCache[object, list[Task]](_KEPT_NUMBERS, len))(self._unheld)

    @cached_property
    def _groups(self) -> list[list[Task]]:
        """Tasks with equal inputs, but for those set aside by the file, in no file's order."""
        groups: dict[str, list[Task]] = defaultdict(list)
        for task in self.tasks:
            groups[_likeness(task.input)].append(task)
        for task in self._marked:
            groups.pop(_likeness(task.input), None)
        return [g if len(g := groups[key]) == 1 else _distinct(g) for key in sorted(groups)]

    @property
    def _drawn(self) -> int:
        return 0 if self._marked else self.held_out

    @property
    def fewest_to_practise(self) -> int:
        """However the split falls."""
        return sum(sorted(map(len, self._groups), reverse=True)[self._drawn :])

    def _unheld(self, rule_seed: int) -> list[Task]:
        order = self._shuffled(len(self._groups), rule_seed)
        return [task for at in order[self._drawn :] for task in self._groups[at]]

    def task_of(self, world: World) -> Task:
        if world.is_held_out and self._marked:
            return self._marked[world.slot]
        if world.is_held_out:
            order = self._shuffled(len(self._groups), world.rule_seed)
            return Random(world.seed).choice(self._groups[order[world.slot]])
        tasks = self._practice(world.rule_seed)
        # A pass takes whole rounds, so that no round holds a task twice.
        rounds = max(len(tasks) // world.slots, 1)
        passes, number = divmod(0 if self._is_fixed_world else world.round - 1, rounds)
        order = self._shuffled(len(tasks), derive(world.rule_seed, passes))
        return tasks[order[(number * world.slots + world.slot) % len(tasks)]]


def _shuffled(count: int, seed: int) -> "array[int]":
    Random(seed).shuffle(order := array("I", range(count)))
    return order


def _distinct(tasks: Sequence[Task]) -> list[Task]:
    content = attrgetter("input", "choices", "targets")
    return sorted({content(task): task for task in reversed(tasks)}.values(), key=content)


def _key(option: str) -> tuple[str, ...]:
    return "options", "tasks", option


def _read(name: str, option: str, mark: str, scorer: Scorer) -> list[Task]:
    try:
        content = study_file(name).read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}.", *_key(option)) from None
    except BadInput as error:
        hint = "If a run holds a copy, `kibitz unpack` writes it out."
        raise BadInput(f"{error} {hint}", *_key(option)) from None
    fields = scorer.options.fields
    rows, reader = Rows(content, fields.input), TaskReader(fields, mark, isinstance(scorer, Own))
    tasks: dict[str, Task] = {}
    try:
        for number, row in enumerate(rows, 1):
            scorer.check(task := reader.task(row, number), rows.may_have_decimal_commas)
            if tasks.setdefault(task.id, task) is not task:
                raise BadRow(f"an earlier task has the id {task.id[:60]!r} too. Change one.")
    except BadRow as error:
        place = rows.place and f", {rows.place}"
        raise BadInput(f"{name}{place}: {error}", *_key(option)) from None
    if not tasks:
        raise BadInput(f"{name} holds no task. Add some.", *_key(option))
    for field in sorted(reader.unseen):
        where = _key("held_out" if field == mark else "fields")
        raise BadInput(f"no row of {name} has the field {field!r}. Correct the name.", *where)
    return [*tasks.values()]


def _likeness(text: str) -> str:
    """The same for inputs that differ only in case, spacing or the style of their quotes."""
    return folded(text if text.isascii() else text.translate(_PLAIN_MARKS))
