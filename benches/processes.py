"""Starts subprocesses and measures their wall time, CPU time and peak memory."""

import ctypes
import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from tables import ROW_KEY_BYTES

Command = Sequence[str | Path]


class Measurement(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def measure_command(
    command: Command, directory: Path, env: Mapping[str, str]
) -> Measurement:
    """Run `command` in `directory` until it exits, with its output in the file `stdout`."""
    stderr_path = directory / "stderr"
    with (directory / "stdout").open("wb") as stdout, stderr_path.open("wb") as stderr:
        start_time = time.monotonic()
        process = subprocess.Popen(
            command, cwd=directory, env=env, stdout=stdout, stderr=stderr
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_seconds = time.monotonic() - start_time
    if process.returncode != 0:
        raise SystemExit(
            f"{' '.join(map(str, command))} failed:\n{stderr_path.read_text()}"
        )
    return Measurement(
        wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


@contextmanager
def start_process(command: Command) -> Iterator[tuple[subprocess.Popen[str], IO[str]]]:
    """Start `command`, yield the process and its stdout, and kill it on context exit."""
    env = os.environ | {"NO_GCE_CHECK": "true"}
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            yield process, process.stdout
        finally:
            process.kill()


class BaselineJvm:
    """A JVM that serves a bench.BaselineJob. Its first iteration includes JVM startup."""

    def __init__(self, process: subprocess.Popen[str], stdout: IO[str]) -> None:
        self._process = process
        self._stdout = stdout
        self._total_cpu_seconds = 0.0
        # The process CPU clock can measure an iteration of a few milliseconds, unlike the tick
        # counts in /proc.
        self._cpu_clock_id = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(
            process.pid, ctypes.byref(self._cpu_clock_id)
        )

    def run_iteration(self, directory: Path) -> Measurement:
        start_time = time.monotonic()
        if self._total_cpu_seconds:
            self._total_cpu_seconds = time.clock_gettime(self._cpu_clock_id.value)
        print(directory, file=self._process.stdin, flush=True)
        if self._stdout.readline() != "done\n":
            raise SystemExit("The Java baseline failed. See its error output above.")
        wall_seconds = time.monotonic() - start_time
        previous_cpu_seconds = self._total_cpu_seconds
        self._total_cpu_seconds = time.clock_gettime(self._cpu_clock_id.value)
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        (peak_kib,) = re.findall(r"VmHWM:\s*(\d+)", status)
        return Measurement(
            wall_seconds,
            self._total_cpu_seconds - previous_cpu_seconds,
            int(peak_kib) / 1024,
        )


class CountingServer:
    """A running `bigtable-fake --count-only` process."""

    def __init__(self, process: subprocess.Popen[str], stdout: IO[str]) -> None:
        self._process = process
        self._stdout = stdout
        self.host = stdout.readline().strip()

    def stop(self, iteration_count: int) -> str:
        """Stop the server and return its cell and byte totals divided by `iteration_count`."""
        self._process.terminate()
        totals = dict(field.split("=") for field in self._stdout.readline().split())
        cell_count = int(totals["mutations"])
        # A wide row is sent as several entries that each repeat the row key. hb2bt and the baseline
        # split rows differently, so the total excludes row keys.
        byte_count = int(totals["bytes"]) - ROW_KEY_BYTES * int(totals["entries"])
        return f"cells={cell_count / iteration_count:.15g} bytes={byte_count / iteration_count:.15g}"
