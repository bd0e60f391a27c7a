"""What re-shuffling takes away: the contrast of LS between a game held fixed and the game."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..contrasts.comparisons import Compared, Question, compared
from ..contrasts.runs import CellData
from ..contrasts.verdicts import Verdict
from .metrics import spread, weighted_mean, weighted_spread
from .series import EntrantRow


class Drop(Struct, frozen=True):
    arena: str
    weight: float
    pairs: int
    """Repeats that finished both ways."""
    ls_fixed: float | None
    ls_reshuffled: float | None
    drop: float | None
    drop_sd: float | None


class Transfer(EntrantRow, frozen=True):
    ls_fixed: float | None
    ls_reshuffled: float | None
    drop: float | None
    drop_sd: float | None
    games: list[Drop]
    omitted: list[str]
    low: float | None = None
    """This and what follows are over the repeats that finished every game both ways."""
    high: float | None = None
    p_holm: float | None = None
    verdict: Verdict | None = None
    note: str | None = None


def transfer(cell: CellData, contrasts: Sequence[Compared]) -> Iterator[Transfer]:
    """`contrasts` are those of LS by arena."""
    units = {(u.arena, u.condition, u.channel, u.agent): u for u in cell.units if u.game}
    tests = {
        (row.b, row.within["condition"], row.within["channel"], row.agent): row
        for row, _, unit, *_ in contrasts
        if unit.cell is cell and unit.game and unit.game.control_of
    }
    for who, found in cell.entries.items():
        drops: dict[str, Drop | None] = {}
        for game in (entry.game for entry in found):
            if game.control_of and game.kind != "fixed":
                both = (units.get((arena, *who[1:4])) for arena in (game.arena, game.control_of))
                own = compared(list(filter(None, both)), Question("arena", "ls"))
                drops[game.control_of] = _drop(game.control_of, own[0]) if own else None
        if drops:
            games = [drop for drop in drops.values() if drop]
            weights, test = [game.weight for game in games], tests.get(who[:4])
            row = Transfer(
                *who,
                weighted_mean([game.ls_fixed for game in games], weights),
                weighted_mean([game.ls_reshuffled for game in games], weights),
                weighted_mean([game.drop for game in games], weights),
                weighted_spread([game.drop_sd for game in games], weights),
                games,
                [arena for arena, drop in drops.items() if not drop],
            )
            names = "low", "high", "p_holm", "verdict", "note"
            yield replace(row, **{name: getattr(test, name) for name in names if test})


def _drop(arena: str, found: Compared) -> Drop | None:
    row, game = found.row, found.unit.game
    if not (row.repeats and game):
        return None
    sd = spread(list(row.by_repeat.values()))
    return Drop(arena, game.weight, row.repeats, row.mean_a, row.mean_b, row.delta, sd)
