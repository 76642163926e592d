"""Defines each benchmark job: the hb2bt command, the Java baseline and the output check."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from environment import BenchmarkEnvironment
from processes import Command, measure_command
from tables import TableSpec

TIMESTAMP = "1700000000000"
# The baselines write HFiles with these settings. By default hb2bt would also use FAST_DIFF.
HFILE_OPTIONS = ["--format", "hfile", "--compression", "snappy", "--encoding", "none"]


class Job(NamedTuple):
    """Two commands that each run in an empty directory and write `stdout` or `out` there."""

    hb2bt_command: Command
    baseline_command: Command
    # Summarizes an output directory for comparison. None means that the job writes to a
    # CountingServer, which provides the summary.
    summarize_output: Callable[[Path], str] | None


def read_stdout(directory: Path) -> str:
    return (directory / "stdout").read_text().strip()


def digest_stdout(directory: Path) -> str:
    with (directory / "stdout").open("rb") as text:
        digest = hashlib.file_digest(text, "md5").hexdigest()
        return f"bytes={text.tell()} md5={digest[:8]}"


class JobFactory:
    """Creates the benchmark jobs for one snapshot."""

    def __init__(
        self, environment: BenchmarkEnvironment, snapshot: Path, table_spec: TableSpec
    ) -> None:
        self._environment = environment
        self._snapshot = snapshot
        self._table_spec = table_spec

    def create_import_job(self) -> Job:
        return self._create_bigtable_job("snapshot", self._snapshot)

    def create_import_export_job(self) -> Job:
        export_directory = (
            self._environment.get_or_create_job_output("export", self._snapshot) / "out"
        )
        return self._create_bigtable_job("export", export_directory)

    def create_scan_job(self) -> Job:
        return self._create_snapshot_job(["count"], "scan", read_stdout)

    def create_row_counter_job(self) -> Job:
        return self._create_snapshot_job(
            ["count"],
            "row-counter",
            lambda directory: read_stdout(directory).split()[0],
        )

    def create_text_job(self) -> Job:
        return self._create_snapshot_job(["scan"], "print-cells", digest_stdout)

    def create_export_job(self) -> Job:
        hb2bt_args = [
            "export",
            "out",
            "--format",
            "sequencefile",
            "--compression",
            "none",
        ]
        return self._create_snapshot_job(
            hb2bt_args, "export", self._digest_written_cells
        )

    def create_write_hfiles_job(self) -> Job:
        hb2bt_args = ["export", "out", *HFILE_OPTIONS]
        return self._create_snapshot_job(
            hb2bt_args, "write-hfiles", self._digest_written_cells
        )

    def create_hash_job(self) -> Job:
        def digest_hashes(directory: Path) -> str:
            listing_directory = self._environment.run_hbase_job(
                "print-hashes", directory / "out"
            )
            return digest_stdout(listing_directory)

        return self._create_snapshot_job(["hash", "out"], "hash", digest_hashes)

    def create_import_tsv_job(self) -> Job:
        text = (
            self._environment.get_or_create_job_output("print-rows", self._snapshot)
            / "stdout"
        )
        column_names = (f"f:c{column}" for column in range(self._table_spec.columns))
        columns = ",".join(["HBASE_ROW_KEY", *column_names])
        options = ["--columns", columns, "--timestamp", TIMESTAMP, *HFILE_OPTIONS]
        return Job(
            [self._environment.hb2bt, "export", text, "out", *options],
            [*self._environment.hbase_baseline, "import-tsv", text, columns, TIMESTAMP],
            self._digest_written_cells,
        )

    def create_hfile_dump_job(self) -> Job:
        hfile = min(self._snapshot.glob("archive/data/*/*/*/f/*"))
        return Job(
            [self._environment.hfile_dump, "-p", "-f", hfile],
            [*self._environment.hbase_baseline, "print-hfile", hfile],
            digest_stdout,
        )

    def _create_bigtable_job(self, source_format: str, source: Path) -> Job:
        hb2bt_command: Command = [self._environment.hb2bt, "import", source]
        return Job(
            hb2bt_command,
            [*self._environment.google_baseline, source_format, source],
            None,
        )

    def _create_snapshot_job(
        self,
        hb2bt_args: list[str],
        baseline_job: str,
        summarize_output: Callable[[Path], str],
    ) -> Job:
        return Job(
            [self._environment.hb2bt, hb2bt_args[0], self._snapshot, *hb2bt_args[1:]],
            [*self._environment.hbase_baseline, baseline_job, self._snapshot],
            summarize_output,
        )

    def _digest_written_cells(self, directory: Path) -> str:
        listing_directory = self._environment.create_temp_directory()
        measure_command(
            [self._environment.hb2bt, "scan", directory / "out"], listing_directory, {}
        )
        digest = digest_stdout(listing_directory)
        shutil.rmtree(listing_directory)
        return digest


JOB_CONSTRUCTORS = {
    "import": JobFactory.create_import_job,
    "scan": JobFactory.create_scan_job,
    "import-export": JobFactory.create_import_export_job,
    "row-counter": JobFactory.create_row_counter_job,
    "text": JobFactory.create_text_job,
    "export": JobFactory.create_export_job,
    "write-hfiles": JobFactory.create_write_hfiles_job,
    "hash": JobFactory.create_hash_job,
    "import-tsv": JobFactory.create_import_tsv_job,
    "hfile-dump": JobFactory.create_hfile_dump_job,
}
