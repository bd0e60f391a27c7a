"""Tables through Arrow, which is an optional extra."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

from msgspec import Struct, structs, to_builtins

from ...engine.extras import needing_extra
from ...engine.log.reader import Store, StrPath
from ..tables import Flat, flat

if TYPE_CHECKING:
    import pandas
    import pyarrow

# Small enough to stay in the processor's cache while rows are turned into columns.
_BATCH_ROWS = 2048
_ROW_GROUP_BATCHES = 32
_TYPES: dict[Any, str] = {
    own: name
    for kind, name in ((str, "string"), (int, "Int64"), (float, "Float64"), (bool, "boolean"))
    for own in (kind, kind | None)
}


def frame_of(rows: Iterable[Struct], kind: type[Struct]) -> "pandas.DataFrame":
    """A column for each field, and for each factor in `levels` or `within`."""
    with needing_extra("frames", "a data frame"):
        import pandas
    found: list[dict[str, Any]] = []
    for row in rows:
        fields = {n: to_builtins(getattr(row, n)) for n in kind.__struct_fields__}
        levels = fields.pop("levels", {}) | fields.pop("within", {})
        # A factor may have the name of a figure, such as `mean`.
        found.append({f"{n}_level" if n in fields else n: v for n, v in levels.items()} | fields)
    names = [name for name in kind.__struct_fields__ if name not in ("levels", "within")]
    frame: Any = pandas.DataFrame(found) if found else pandas.DataFrame(columns=names)
    types = {f.name: _TYPES.get(f.type) for f in structs.fields(kind)}
    return frame.astype({name: own for name, own in types.items() if own})


def frame_of_log(run: StrPath, table: str) -> "pandas.DataFrame":
    """`episodes`, `calls` or `events`, with types that can all hold null."""
    with needing_extra("frames", "a data frame"):
        import pandas
        import pyarrow
    nullable: dict[Any, Any] = {
        pyarrow.string(): pandas.StringDtype(),
        pyarrow.int64(): pandas.Int64Dtype(),
        pyarrow.float64(): pandas.Float64Dtype(),
        pyarrow.bool_(): pandas.BooleanDtype(),
    }
    with Store(run) as store:
        found = flat(store.snapshot(), table)
        whole: Any = pyarrow.Table.from_batches(list(_batches(found)), _schema(found))
    return whole.to_pandas(types_mapper=nullable.get)


def write_parquet(table: Flat, file: BinaryIO) -> None:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    batches = _batches(table)
    with ParquetWriter(file, _schema(table)) as writer:
        while group := list(islice(batches, _ROW_GROUP_BATCHES)):
            writer.write_table(pyarrow.Table.from_batches(group))


def _schema(table: Flat) -> "pyarrow.Schema":
    import pyarrow

    types: dict[type, pyarrow.DataType] = {
        str: pyarrow.string(),
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        bool: pyarrow.bool_(),
    }
    return pyarrow.schema([(name, types[kind]) for name, kind in table.columns.items()])


def _batches(table: Flat) -> "Iterator[pyarrow.RecordBatch]":
    import pyarrow

    schema, rows = _schema(table), iter(table.rows)
    while batch := list(islice(rows, _BATCH_ROWS)):
        columns: Any = list(zip(*batch, strict=True))
        yield pyarrow.RecordBatch.from_arrays(columns, schema=schema)  # pyright: ignore[reportUnknownMemberType]
