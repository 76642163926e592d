"""Builds the Java baselines and generates the benchmark data on first use."""

import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from processes import BaselineJvm, Command, CountingServer, start_process
from tables import TABLE_SPECS

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
GENERATOR_DIRECTORY = REPOSITORY_ROOT / "testdata/generator"
JAVA_SOURCE_DIRECTORY = REPOSITORY_ROOT / "benches/java"
OPENED_PACKAGES = "java.io java.lang java.lang.reflect java.nio java.util java.util.concurrent jdk.internal.misc jdk.internal.ref sun.nio.ch"
JVM_OPTIONS = [
    "-Xms3g",
    "-Xmx3g",
    "-XX:+UseParallelGC",
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in OPENED_PACKAGES.split()
    ),
]


def run_setup_command(*command: str | Path) -> None:
    result = subprocess.run(command, check=False, stdin=subprocess.DEVNULL, stdout=2)
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed. See its error output above.")


class BenchmarkEnvironment:
    """Provides the binaries, input data and temporary directories of a benchmark run.

    `binary_directory` contains hb2bt, hfile-dump and bigtable-fake. Generated data is cached in
    `data_directory` across runs. `temp_root` exists only for this run.
    """

    def __init__(
        self, binary_directory: Path, data_directory: Path, temp_root: Path
    ) -> None:
        self.hb2bt = binary_directory / "hb2bt"
        self.hfile_dump = binary_directory / "hfile-dump"
        self._bigtable_fake = binary_directory / "bigtable-fake"
        self._data_directory = data_directory
        self._temp_root = temp_root
        # Hadoop resolves the host name. This hosts file maps it to loopback without DNS.
        (temp_root / "hosts").write_text(
            f"127.0.0.1 localhost {socket.gethostname()}\n"
        )

    def create_temp_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._temp_root))

    def get_or_create_snapshot(self, table_name: str, megabytes: int) -> Path:
        path = self._data_directory / f"{table_name}-{megabytes}"
        if not path.exists():
            output_directory = self.create_temp_directory()
            table_args = map(str, (megabytes, *TABLE_SPECS[table_name]))
            run_setup_command(
                GENERATOR_DIRECTORY / "run",
                "large-table",
                output_directory,
                *table_args,
            )
            output_directory.rename(path)
        return path

    def run_hbase_job(self, *job: str | Path) -> Path:
        """Run one iteration of an HBaseBaseline job and return its output directory."""
        directory = self.create_temp_directory()
        with self.start_jvm([*self.hbase_baseline, *job]) as jvm:
            jvm.run_iteration(directory)
        return directory

    def get_or_create_job_output(self, job: str, snapshot: Path) -> Path:
        """Return the output directory of HBaseBaseline's `job`, cached beside `snapshot`."""
        path = snapshot.with_name(f"{snapshot.name}.{job}")
        if not path.exists():
            self.run_hbase_job(job, snapshot).rename(path)
        return path

    @contextmanager
    def start_jvm(self, baseline: Command) -> Iterator[BaselineJvm]:
        temp_directory = self.create_temp_directory()
        path_options = [
            f"-Djava.io.tmpdir={temp_directory}",
            f"-Djdk.net.hosts.file={self._temp_root}/hosts",
        ]
        with start_process(
            ["java", *JVM_OPTIONS, *path_options, *baseline]
        ) as process_and_stdout:
            yield BaselineJvm(*process_and_stdout)
        shutil.rmtree(temp_directory)

    @contextmanager
    def start_server(self) -> Iterator[CountingServer]:
        with start_process(
            [self._bigtable_fake, "--port", "0", "--count-only"]
        ) as process_and_stdout:
            yield CountingServer(*process_and_stdout)

    @cached_property
    def hbase_baseline(self) -> Command:
        run_setup_command(GENERATOR_DIRECTORY / "run", "version")
        return self._compile_baseline(
            "HBaseBaseline", GENERATOR_DIRECTORY / "target/classpath"
        )

    @cached_property
    def google_baseline(self) -> Command:
        classpath_file = self._temp_root / "google-classpath"
        goal_args = [
            "dependency:build-classpath",
            f"-Dmdep.outputFile={classpath_file}",
        ]
        run_setup_command(
            "mvn",
            "--batch-mode",
            "--quiet",
            "--file",
            JAVA_SOURCE_DIRECTORY / "pom.xml",
            *goal_args,
        )
        return self._compile_baseline("GoogleImportBaseline", classpath_file)

    def _compile_baseline(self, class_name: str, classpath_file: Path) -> Command:
        class_directory = self.create_temp_directory()
        classpath_args = [
            "-cp",
            f"{class_directory}:{JAVA_SOURCE_DIRECTORY}:{classpath_file.read_text().strip()}",
        ]
        sourcepath_args = [
            "-sourcepath",
            f"{JAVA_SOURCE_DIRECTORY}:{GENERATOR_DIRECTORY}/src/main/java",
        ]
        main_source = JAVA_SOURCE_DIRECTORY / f"bench/{class_name}.java"
        run_setup_command(
            "javac",
            "-proc:none",
            "-d",
            class_directory,
            *classpath_args,
            *sourcepath_args,
            main_source,
        )
        return [*classpath_args, f"bench.{class_name}"]
