"""What a run of format 1 took for granted, and so did not store."""

from msgspec.structs import replace

from ..study.names import base_of
from ..study.settings import ORIGINALS, Study


def with_its_defaults(study: Study) -> Study:
    """A later run stores its own."""
    if study.defaults:
        return study
    defaults = {
        ORIGINALS: {name: name for name in map(base_of, study.arenas)},
        "DrugWarsOptions": {"ranked_by": "cash"},
    }
    return replace(study, defaults=defaults)
