#!/usr/bin/env python3
"""Print Bigtable emulator tables in the format of `hb2bt scan`, using Google's client."""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from google.auth.credentials import AnonymousCredentials
from google.cloud.bigtable.data import BigtableDataClient, ReadRowsQuery, Table

ESCAPED_BYTE_PATTERN = re.compile(rb"[^\x20-\x5b\x5d-\x7e]")


def escape_bytes(data: bytes) -> bytes:
    return ESCAPED_BYTE_PATTERN.sub(lambda match: b"\\x%02X" % match[0][0], data)


def format_cells(table: Table) -> Iterator[bytes]:
    """Yield one line per cell in HBase's order. Bigtable returns families in any order."""
    for row in table.read_rows_stream(ReadRowsQuery()):
        for cell in sorted(row, key=lambda cell: cell.family.encode()):
            millis, micros = divmod(cell.timestamp_micros, 1000)
            if micros:
                sys.exit(
                    f"{table.table_id}: the timestamp of {cell!r} is not a whole millisecond"
                )
            fields = (
                row.row_key,
                cell.family.encode(),
                cell.qualifier,
                b"%d" % millis,
                cell.value,
            )
            yield b"\t".join(map(escape_bytes, fields)) + b"\n"


def disable_message_size_limit() -> None:
    """Remove the client's 4 MiB receive limit, as the emulator sends one message per row."""
    client_module = vars(sys.modules[BigtableDataClient.__module__])
    options = [("grpc.max_receive_message_length", -1)]
    client_module["insecure_channel"] = partial(
        client_module["insecure_channel"], options=options
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", help="the emulator's HOST:PORT")
    parser.add_argument("project")
    parser.add_argument("instance")
    parser.add_argument("tables", nargs="+", metavar="table")
    parser.add_argument(
        "--out", type=Path, help="write each table to OUT/TABLE.tsv instead of stdout"
    )
    args = parser.parse_args()

    os.environ["BIGTABLE_EMULATOR_HOST"] = args.host
    os.environ["NO_GCE_CHECK"] = "true"
    warnings.filterwarnings("ignore", "Connecting to Bigtable emulator")
    disable_message_size_limit()
    credentials = AnonymousCredentials()
    with BigtableDataClient(project=args.project, credentials=credentials) as client:
        for table_id in args.tables:
            lines = format_cells(client.get_table(args.instance, table_id))
            if args.out:
                with (args.out / f"{table_id}.tsv").open("wb") as file:
                    file.writelines(lines)
            else:
                sys.stdout.buffer.writelines(lines)


if __name__ == "__main__":
    main()
