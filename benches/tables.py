"""Defines the layouts of the benchmark tables."""

from typing import NamedTuple

ROW_KEY_BYTES = 16


class TableSpec(NamedTuple):
    """The arguments of `testdata/generator/run large-table`."""

    columns: int = 10
    value_bytes: int = 100
    files: int = 1
    codec: str = "SNAPPY"
    encoding: str = "NONE"


TABLE_SPECS = {
    "typical": TableSpec(),
    "tiny": TableSpec(value_bytes=8),
    "1kb-rows": TableSpec(columns=1, value_bytes=1024),
    "100kb-values": TableSpec(columns=1, value_bytes=100 * 1024),
    "wide": TableSpec(columns=50_000),
    "overlapping": TableSpec(files=8),
    "uncompressed": TableSpec(codec="NONE"),
    **{
        codec.lower(): TableSpec(codec=codec)
        for codec in ("GZ", "LZ4", "LZO", "ZSTD", "BROTLI")
    },
    **{
        encoding.lower().replace("_", "-"): TableSpec(encoding=encoding)
        for encoding in ("PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1")
    },
}
