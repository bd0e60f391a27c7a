"""Who sees whom. A player's place is its index among a trial's members."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from random import Random
from typing import Any, cast, get_args, get_type_hints

from ..errors import BadInput, unknown
from ..seeds import derive
from .names import folded
from .settings import Network, Study
from .trials import Member, Trial, everyone_in

Scope = frozenset[int]
"""The places that one place sees, itself included."""

MAX_EDGES = 5_000_000

_KINDS = get_args(get_type_hints(Network)["kind"])
_KEY = "history", "network"
_RANDOM = ("random", "regular", "small-world", "scale-free")
_USUAL_DEGREE = 4
_LIKENESS_STEPS = 10


def checked_network(study: Study) -> Network | None:
    """However it was written. None where all see all."""
    match network := study.history.network:
        case None:
            return None
        case str(name) if folded(name) not in _KINDS:
            raise unknown("network", name, _KINDS, *_KEY)
        case str(name):
            network = Network(cast(Any, folded(name)))
        case Network():
            pass
        case edges:
            network = Network(edges=edges)
    if network.edges and network.kind != "edges":
        raise BadInput("give either a kind or edges. Remove one.", *_KEY)
    if network.degree and network.kind not in (*_RANDOM, "tree", "caves"):
        raise BadInput(f"a network of the kind {network.kind} takes no degree. Remove it.", *_KEY)
    if network.directed and network.kind in (*_RANDOM, "caves", "full"):
        raise BadInput(f"a network of the kind {network.kind} cannot be directed.", *_KEY)
    if network.kind == "full":
        return None
    _scopes(network, everyone_in(study), 0)
    return network


def scopes_of(trial: Trial) -> Sequence[Scope] | None:
    """For each place. Every condition and level of a repeat stands on the same graph."""
    study = trial.study
    if study.network is None or trial.condition == "solo":
        return None
    seed = derive("network", study.seed, trial.original, trial.repeat)
    return _scopes(study.network, everyone_in(study), seed if study.network.kind in _RANDOM else 0)


@lru_cache(64)
def _scopes(network: Network, members: tuple[Member, ...], seed: int) -> list[Scope]:
    known = _places_by_name(members)
    if network.kind == "edges":
        edges = [
            (one, other)
            for ends in network.edges
            for one in _places(ends[:1], known)
            for other in _places(ends[1:], known)
        ]
    else:
        order = list(dict.fromkeys([*_places(network.order, known), *range(len(members))]))
        if network.kind in _RANDOM and not network.order:
            Random(seed).shuffle(order)  # Or the first labels would always be the hubs.
        edges = [(order[one], order[other]) for one, other in _drawn(network, len(order), seed)]
    seen = [{place} for place in range(len(members))]
    for one, other in edges:
        seen[other].add(one)
        if not network.directed:
            seen[one].add(other)
    return list(map(frozenset, seen))


def _places(names: Sequence[str], known: Mapping[str, list[int]]) -> list[int]:
    for name in (name for name in names if name.strip() not in known):
        raise unknown("player", name, known, *_KEY)
    return [place for name in names for place in known[name.strip()]]


def _places_by_name(members: Sequence[Member]) -> dict[str, list[int]]:
    """An agent with a count stands for all its players."""
    found: dict[str, list[int]] = {}
    for place, member in enumerate(members):
        for name in {member.label, member.agent}:
            found.setdefault(name, []).append(place)
    return found


def _drawn(network: Network, size: int, seed: int) -> Iterable[tuple[int, int]]:
    import networkx  # It is slow to import.

    nx: Any = networkx
    degree = network.degree or min(_USUAL_DEGREE, size - 1)
    if network.kind in _RANDOM and network.degree and degree >= size:
        raise BadInput(f"{size} players cannot each have {degree} neighbours. Lower degree.", *_KEY)
    if size * degree > 2 * MAX_EDGES:
        raise BadInput(f"this has over {MAX_EDGES:,} edges. Lower degree.", *_KEY)
    if size < 2:
        return []
    if network.kind in ("small-world", "scale-free") and network.degree and degree % 2:
        raise BadInput(f"a {network.kind} network needs an even degree.", *_KEY)
    if network.kind == "regular" and size * degree % 2:
        raise BadInput(f"{size} players cannot each have {degree} neighbours. Make it even.", *_KEY)
    if network.kind == "caves" and (size % (degree + 1) or degree < 2 or size == degree + 1):
        raise BadInput(
            f"a cave holds degree + 1 players, at least 3, and {size} players do not fill two or "
            f"more caves of {degree + 1}. Change degree.",
            *_KEY,
        )
    kind = nx.DiGraph if network.directed else nx.Graph
    graphs = {
        "ring": lambda: nx.cycle_graph(size, kind),
        "line": lambda: nx.path_graph(size, kind),
        "star": lambda: nx.star_graph(size - 1),
        "tree": lambda: nx.full_rary_tree(network.degree or 2, size),
        "caves": lambda: nx.connected_caveman_graph(size // (degree + 1), degree + 1),
        "random": lambda: nx.gnm_random_graph(size, size * degree // 2, seed),
        "regular": lambda: nx.random_regular_graph(degree, size, seed),
        "small-world": lambda: nx.watts_strogatz_graph(size, max(degree, 2), network.rewire, seed),
        "scale-free": lambda: nx.barabasi_albert_graph(size, max(degree // 2, 1), seed),
    }
    return graphs[network.kind]().edges


def matched_places(trial: Trial) -> Scope | None:
    """Under `self`, the copies that an agent is compared with. None: all of them."""
    if trial.condition != "self" or (scopes := scopes_of(trial)) is None:
        return None
    everyone, likeness = everyone_in(trial.study), _likeness(scopes)
    own = [place for place, member in enumerate(everyone) if member.agent == trial.members[0].agent]
    wanted = Counter(likeness[place] for place in own)
    alike = [place for place, kind in enumerate(likeness) if kind in wanted]
    held = Counter(likeness[place] for place in alike)
    # A group that holds the hub and one leaf must not be compared with the hub and nine leaves.
    is_even = all(held[kind] * len(own) == count * len(alike) for kind, count in wanted.items())
    return frozenset(alike if is_even else own)


def _likeness(scopes: Sequence[Scope]) -> list[int]:
    """Places get the same number if they see as many, who see as many, and so on."""
    kinds = [0] * len(scopes)
    for _ in range(_LIKENESS_STEPS):
        numbers: dict[object, int] = {}
        views = ((kinds[at], *sorted(kinds[seen] for seen in own)) for at, own in enumerate(scopes))
        kinds = [numbers.setdefault(view, len(numbers)) for view in views]
    return kinds
