"""Runs a sharded hb2bt job on Spark, prints its report and exits with its exit status.

    spark-submit hb2bt_spark.py --binary hb2bt --shards 1000 --parallel 40 \\
        --state gs://backups/state import gs://backups/hbase bigtable://project/instance

`hb2bt prepare` computes the shards' arguments, and `hb2bt report` merges their reports.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pyspark import SparkConf, SparkContext, SparkFiles

EXIT_INCOMPLETE = 2
PR_SET_PDEATHSIG = 1
# Environment variables that are copied from the driver, so that the shards use the same endpoints,
# quota project and HDFS user. Credentials are not copied: each machine uses its own.
FORWARDED_VARIABLES = (
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "BIGTABLE_EMULATOR_HOST",
    "GOOGLE_CLOUD_QUOTA_PROJECT",
    "HADOOP_USER_NAME",
    "STORAGE_EMULATOR_HOST",
)


class JobError(Exception):
    """An error that stops the job and is reported without a stack trace."""


@dataclass(frozen=True)
class DistributedBinary:
    """The hb2bt binary that Spark has copied to each machine."""

    name: str
    environment: dict[str, str]

    def start_process(
        self, arguments: list[str], **streams: Any
    ) -> subprocess.Popen[str]:
        """Start the binary with `arguments`.

        Linux kills the process when its parent exits, so an orphaned shard cannot keep writing.
        """
        prctl, parent_pid = ctypes.CDLL(None).prctl, os.getpid()

        def set_parent_death_signal() -> None:
            if (
                prctl(PR_SET_PDEATHSIG, signal.SIGKILL) != 0
                or os.getppid() != parent_pid
            ):
                os._exit(EXIT_INCOMPLETE)

        return subprocess.Popen(
            [SparkFiles.get(self.name), *arguments],
            env={**os.environ, **self.environment},
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            preexec_fn=set_parent_death_signal,  # noqa: PLW1509 (the function acquires no lock)
            **streams,
        )


@dataclass(frozen=True)
class ShardRunner:
    """The state that Spark sends to each task to run one shard."""

    binary: DistributedBinary
    arguments: list[str]
    shard_count: int
    probe_paths: list[str]

    def run_shard(self, index: int) -> str | None:
        """Run shard `index`, and return None if it finishes.

        Raises JobError for a retryable failure, so that Spark retries the task. Returns the
        error message for a failure that a retry cannot fix.
        """
        for probe_path in self.probe_paths:
            if not os.path.exists(probe_path):
                return (
                    f"{os.path.dirname(probe_path)} is not the same directory on every machine, so "
                    "shard output in it would be lost with the executor; pass a gs://, s3:// or "
                    "hdfs:// URL, or a path on a shared mount"
                )
        command, *command_arguments = self.arguments
        arguments = [command, f"--shard={index}/{self.shard_count}", *command_arguments]
        last_line = ""
        with self.binary.start_process(
            arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            for line in process.stderr or ():
                last_line = line.rstrip()
                print(f"shard {index}: {last_line}", file=sys.stderr, flush=True)
        if process.returncode not in (0, 1):
            raise JobError(f"exit status {process.returncode}: {last_line}")
        return None


def log_message(message: str) -> None:
    print(f"hb2bt: {message}", file=sys.stderr, flush=True)


@contextmanager
def create_probe_files(directories: list[str]) -> Iterator[list[str]]:
    """Create a temporary file in each of `directories`, and yield the paths.

    A machine on which a probe file exists shares that directory with the driver.
    """
    with ExitStack() as stack:
        probe_paths = []
        for directory in directories:
            os.makedirs(directory, exist_ok=True)
            probe = stack.enter_context(
                tempfile.NamedTemporaryFile(dir=directory, prefix=".hb2bt-probe-")
            )
            probe_paths.append(probe.name)
        yield probe_paths


def run_shards(spark: SparkContext, runner: ShardRunner, max_concurrency: int) -> None:
    """Run all shards, at most `max_concurrency` at a time.

    Each shard is a separate Spark job with one task, because Spark cannot limit the number of
    concurrent tasks within a job.
    """

    def submit_shard(index: int) -> None:
        spark.setJobDescription(f"shard {index}/{runner.shard_count}")
        try:
            [fatal_error] = (
                spark.parallelize([index], 1).map(runner.run_shard).collect()
            )
        except Exception as error:
            # Extract the task's error message from Spark's stack traces.
            task_message = (
                str(error).partition(f"{JobError.__name__}: ")[2].partition("\n")[0]
            )
            raise JobError(
                f"shard {index}/{runner.shard_count} failed on every attempt: "
                f"{task_message or error}\n"
                "Run the same command again to resume the job."
            ) from error
        if fatal_error:
            raise JobError(fatal_error)

    start_time = time.monotonic()
    executor = ThreadPoolExecutor(max_concurrency)
    try:
        futures = [
            executor.submit(submit_shard, index) for index in range(runner.shard_count)
        ]
        for completed_count, future in enumerate(as_completed(futures), 1):
            future.result()
            elapsed = timedelta(seconds=round(time.monotonic() - start_time))
            log_message(
                f"{completed_count} of {runner.shard_count} shards done after {elapsed}"
            )
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def run_job(options: argparse.Namespace) -> int:
    conf = SparkConf()
    # A speculative copy of a running shard would exceed the rate limit.
    conf.set("spark.speculation", "false")
    # The PySpark daemon terminates the tasks of a killed executor.
    conf.set("spark.python.use.daemon", "true")
    with SparkContext(conf=conf) as spark:
        spark.setLogLevel("ERROR")
        spark.addFile(options.binary)
        environment = {
            name: os.environ[name] for name in FORWARDED_VARIABLES if name in os.environ
        }
        binary = DistributedBinary(os.path.basename(options.binary), environment)
        prepare_arguments = [
            "prepare",
            f"--shards={options.shards}",
            f"--parallel={options.parallel}",
            f"--state={options.state}",
            *options.job,
        ]
        prepare_process = binary.start_process(
            prepare_arguments, stdout=subprocess.PIPE
        )
        plan_json = prepare_process.communicate()[0]
        if prepare_process.returncode != 0:
            return EXIT_INCOMPLETE
        plan = json.loads(plan_json)
        with create_probe_files(plan["shared"]) as probe_paths:
            runner = ShardRunner(binary, plan["shard"], options.shards, probe_paths)
            run_shards(spark, runner, options.parallel)
        exit_status = binary.start_process(plan["report"]).wait()
        return exit_status if exit_status in (0, 1) else EXIT_INCOMPLETE


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--binary",
        required=True,
        help="path or URL of an hb2bt binary built for the cluster",
    )
    parser.add_argument("--shards", required=True, type=int, help="number of shards")
    parser.add_argument(
        "--parallel",
        required=True,
        type=int,
        help="maximum number of concurrent shards",
    )
    parser.add_argument(
        "--state",
        required=True,
        help="URL or shared directory for checkpoints and reports",
    )
    parser.add_argument(
        "job",
        nargs=argparse.REMAINDER,
        help="hb2bt COMMAND ARGS..., as on a single machine",
    )
    try:
        return run_job(parser.parse_args())
    except JobError as error:
        log_message(f"error: {error}")
    except Exception:  # noqa: BLE001 (Python's default exit status, 1, means "finished" in hb2bt)
        traceback.print_exc()
    return EXIT_INCOMPLETE


if __name__ == "__main__":
    sys.exit(main())
