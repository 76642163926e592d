"""Runs hb2bt and the Java baseline alternately on one job, and compares their output."""

import shutil
import statistics
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from environment import BenchmarkEnvironment
from jobs import Job
from processes import CountingServer, Measurement, measure_command

INSTANCE_URL = "bigtable://bench/bench"


class Comparison(NamedTuple):
    hb2bt: Measurement
    baseline: Measurement
    baseline_cold: Measurement
    output_summary: str


class Participant:
    """hb2bt or the baseline. Only the latest iteration's output directory is retained."""

    def __init__(
        self,
        environment: BenchmarkEnvironment,
        measure_iteration: Callable[[Path], Measurement],
        server: CountingServer | None,
    ) -> None:
        self._environment = environment
        self._measure_iteration = measure_iteration
        self._server = server
        self._output_directory = environment.create_temp_directory()
        self.measurements: list[Measurement] = []

    def run_iteration(self) -> None:
        shutil.rmtree(self._output_directory)
        self._output_directory = self._environment.create_temp_directory()
        self.measurements.append(self._measure_iteration(self._output_directory))

    def compute_median(self, iteration_count: int) -> Measurement:
        """Return each metric's median over the last `iteration_count` iterations."""
        return Measurement(
            *map(statistics.median, zip(*self.measurements[-iteration_count:]))
        )

    def summarize_and_clean_up(self, job: Job) -> str:
        """Return a summary of the output, and delete the output directory."""
        if job.summarize_output:
            output_summary = job.summarize_output(self._output_directory)
        else:
            assert self._server
            output_summary = self._server.stop(iteration_count=len(self.measurements))
        shutil.rmtree(self._output_directory)
        return output_summary


def create_hb2bt_participant(
    environment: BenchmarkEnvironment, job: Job, thread_count: int, stack: ExitStack
) -> Participant:
    command = [*job.hb2bt_command]
    if command[0] == environment.hb2bt:
        command += ["--threads", str(thread_count)]
    if job.summarize_output:
        return Participant(
            environment, lambda directory: measure_command(command, directory, {}), None
        )
    server = stack.enter_context(environment.start_server())
    env = {"BIGTABLE_EMULATOR_HOST": server.host}

    def import_into_new_table(directory: Path) -> Measurement:
        return measure_command(
            [*command, f"{INSTANCE_URL}/{directory.name}"], directory, env
        )

    return Participant(environment, import_into_new_table, server)


def create_baseline_participant(
    environment: BenchmarkEnvironment, job: Job, snapshot: Path, stack: ExitStack
) -> Participant:
    if job.summarize_output:
        jvm = stack.enter_context(environment.start_jvm(job.baseline_command))
        return Participant(environment, jvm.run_iteration, None)
    server = stack.enter_context(environment.start_server())
    measure_command(
        [environment.hb2bt, "schema", snapshot, f"{INSTANCE_URL}/baseline"],
        environment.create_temp_directory(),
        {"BIGTABLE_EMULATOR_HOST": server.host},
    )
    jvm = stack.enter_context(
        environment.start_jvm([*job.baseline_command, server.host])
    )
    return Participant(environment, jvm.run_iteration, server)


def compare_job(
    environment: BenchmarkEnvironment,
    job: Job,
    snapshot: Path,
    thread_count: int,
    round_count: int,
    warm_up_seconds: float,
) -> Comparison:
    with ExitStack() as stack:
        hb2bt = create_hb2bt_participant(environment, job, thread_count, stack)
        # The first iteration also loads the input files into the page cache for both participants.
        hb2bt.run_iteration()
        baseline = create_baseline_participant(environment, job, snapshot, stack)
        baseline.run_iteration()
        while (
            sum(measurement.cpu_seconds for measurement in baseline.measurements)
            < warm_up_seconds
        ):
            baseline.run_iteration()
        for _ in range(round_count):
            hb2bt.run_iteration()
            baseline.run_iteration()
        hb2bt_summary = hb2bt.summarize_and_clean_up(job)
        baseline_summary = baseline.summarize_and_clean_up(job)
    if hb2bt_summary != baseline_summary:
        raise SystemExit(
            f"Output mismatch: hb2bt produced {hb2bt_summary}, "
            f"but the baseline produced {baseline_summary}."
        )
    return Comparison(
        hb2bt.compute_median(round_count),
        baseline.compute_median(round_count),
        baseline.measurements[0],
        hb2bt_summary,
    )
