"""The options of arenas and channels. An option's type decides whether the engine acts on it."""

from collections.abc import Mapping
from functools import partial
from inspect import signature
from typing import Any, get_type_hints

import msgspec
from msgspec.inspect import CollectionType, StrType, UnionType, type_info
from msgspec.structs import fields, replace

from ..arena import Arena, LeagueOptions, Options
from ..channel import Channel, function_of
from ..errors import BadInput, Unusable, unknown
from ..plugins import canonical, returns
from ..plugins.blame import ask, blaming, is_own, read
from .convert import convert, fields_of
from .names import distinct, model_name
from .settings import BY_LENGTH, JUDGES, Size, Study


def options_of(study: Study, name: str, kind: type[Arena[Any]], table: dict[str, Any]) -> Options:
    """An arena that takes judges always gets a panel."""
    table_type = read(kind, "options_type", partial(returns.subclass, Options))
    with blaming():
        options = convert(table, table_type, "options", name, defaults=study.defaults)
    if not is_own(table_type.__module__):
        # An older run lacks the options that every arena has gained since.
        stored = {*table_type.__struct_fields__} - {*LeagueOptions.__struct_fields__}
        _check_fields(options, is_stored=table.keys() >= {*stored, "worlds", "rounds", "clock_s"})
    if not (_takes_judges(study, options) and options.is_judged):
        return options
    if not (panel := getattr(options, JUDGES)) and not study.is_scripted:
        raise BadInput(
            f'name the models that score the work, as judges = ["NAME", ...], or "{BY_LENGTH}" '
            "for a free judge that only counts characters.",
            *("options", name, JUDGES),
        )
    panel = [model_name(judge, study.models) for judge in panel or [BY_LENGTH]]
    return replace(options, **{JUDGES: distinct(panel, "options", name, JUDGES)})


def made(kind: type[Arena[Any]], options: Options) -> Arena[Any]:
    with blaming(kind, "__init__"):
        arena = kind(options)
        if not isinstance(getattr(arena, "options", None), type(options)):
            raise Unusable("must call super().__init__(options)")
    returns.arena(arena)
    return arena


def size_of(name: str, arena: Arena[Any], rounds: int) -> Size:
    at_least_one = partial(returns.whole, wanted="a whole number above 0", least=1)
    held_out = ask(arena, "held_out_episodes", returns.whole)
    after = arena.options.held_out_after if held_out else None
    if after is not None and not (after and max(after) <= rounds):
        raise BadInput(
            f"name rounds from 0 to {rounds}, the study's last.", "options", name, "held_out_after"
        )
    per_round = ask(arena, "episodes_per_round", at_least_one)
    return Size(per_round, held_out, after and tuple(sorted({*after})))


def channel_options(study: Study, channels: Mapping[str, Channel]) -> dict[str, dict[str, Any]]:
    """A channel's options are its keyword-only parameters. All are written out."""
    given = {canonical(name.strip()): table for name, table in study.channel_options.items()}
    for name in given.keys() - channels.keys() if not study.forks else ():
        raise unknown("channel in this study:", name, channels, "channel_options", name)
    found: dict[str, dict[str, Any]] = {}
    for name, channel in channels.items():
        with blaming(function := function_of(channel)):
            every = signature(function).parameters.values()
            keys = [key for key in every if key.kind is key.KEYWORD_ONLY]
            if any(key.default is key.empty for key in keys):
                raise Unusable("needs a default for each of its options")
            types = get_type_hints(function, include_extras=True) if keys else {}
            table = msgspec.defstruct(
                name, [(k.name, types.get(k.name, Any), k.default) for k in keys]
            )
        if options := msgspec.to_builtins(
            convert(given.get(name, {}), table, "channel_options", name)
        ):
            found[name] = options
    return found


def own_options(study: Study, options: Options) -> tuple[str, ...]:
    """Those that are named like an option that the engine acts on, and are not of its type."""
    workspace: object = getattr(options, "workspace", None)
    is_the_engines = {
        "league": isinstance(options, LeagueOptions),
        JUDGES: _takes_judges(study, options),
        # The one table of kibitz's that an arena's options can hold.
        "workspace": any(is_own(k.__module__) for k in type(workspace).__mro__),
    }
    return tuple(n for n in options.__struct_fields__ if not is_the_engines.get(n, True))


def _takes_judges(study: Study, options: Options) -> bool:
    """A list of texts, whose default names nobody but models."""
    if JUDGES not in options.__struct_fields__:
        return False
    field = next(field for field in fields(options) if field.name == JUDGES)
    info = type_info(field.type)
    kinds = info.types if isinstance(info, UnionType) else [info]
    if not any(isinstance(k, CollectionType) and isinstance(k.item_type, StrType) for k in kinds):
        return False
    default = field.default_factory() if callable(field.default_factory) else field.default
    names: Any = () if field.required else default or ()
    return all("/" in name or model_name(name, study.models) in study.models for name in names)


def _check_fields(options: Options, is_stored: bool) -> None:
    """The run keeps them all as JSON, defaults too, and a replay reads them from there."""
    kind = type(options)
    base = LeagueOptions if isinstance(options, LeagueOptions) else Options
    inherited = {field.name: field for field in fields_of(base)}
    for field in fields_of(kind):
        value, original = getattr(options, field.name), inherited.get(field.name)
        with blaming(kind, field.name):
            # A game with rounds of its own would silently set the length of the study.
            takes_rounds = field.name == "rounds" and field.default is not None and not is_stored
            if original and (takes_rounds or not _fits(value, original.type)):
                raise Unusable(f"is an option of every {base.__name__} already. Rename yours")
            if not _fits(value, field.type):
                returns.refuse("a default of its own type, which JSON can hold", value)


def _fits(value: object, kind: Any) -> bool:
    try:
        msgspec.json.decode(msgspec.json.encode(value), type=kind)
    except returns.NOT_JSON:
        return False
    return True
