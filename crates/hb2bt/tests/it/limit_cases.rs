//! Builds tables at and beyond Bigtable's limits, and imports them under `ulimit -n 1024`. The
//! `limits` tests and the `limits` benchmark share these cases.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use bigtable_fake::{Fake, Options};
use serde_json::{Value, json};

use crate::snapshot_builder::{StoreFileBuilder, write_single_file_snapshot, write_snapshot};

const MIB: usize = 1 << 20;

/// A source and the expected result of importing it.
pub struct LimitCase {
    source: String,
    /// The destination and any further flags.
    args: Vec<String>,
    memory_mib: usize,
    written: usize,
    rejected: Value,
    /// Memory allowed above `memory_mib`, for the decoded blocks being merged and one copy of the
    /// largest cell.
    extra_mib: usize,
}

impl LimitCase {
    fn without_rejects(source: String, written: usize) -> Self {
        Self {
            source,
            args: vec!["bigtable://p/i".into()],
            memory_mib: 256,
            written,
            rejected: json!({}),
            extra_mib: 0,
        }
    }

    /// Builds one row per element of `widths`, with that number of cells.
    pub fn with_row_widths(root: &Path, widths: &[usize]) -> Self {
        let source = write_single_file_snapshot(root, "t", &[], |store| {
            for (row, &width) in widths.iter().enumerate() {
                (0..width).for_each(|column| {
                    store.put(format!("r{row:04}"), format!("{column:07}"), "12345678")
                });
            }
        });
        Self::without_rejects(source, widths.iter().sum())
    }

    /// Builds row keys of 4,096 and 4,097 bytes.
    pub fn with_long_keys(root: &Path) -> Self {
        let source = write_single_file_snapshot(root, "t", &[], |store| {
            [4096, 4097]
                .iter()
                .for_each(|&length| store.put(vec![b'k'; length], "q", "v"))
        });
        Self {
            rejected: json!({"oversized_key": 1}),
            ..Self::without_rejects(source, 1)
        }
    }

    /// Builds a row with a value of `size_mib` MiB between two small values.
    pub fn with_large_value(root: &Path, size_mib: usize) -> Self {
        let source = write_single_file_snapshot(root, "t", &[], |store| {
            [("a", 1), ("b", size_mib * MIB), ("c", 1)]
                .iter()
                .for_each(|&(column, size)| store.put("r", column, vec![b'v'; size]));
        });
        let (written, rejected) = if size_mib > 100 {
            (2, json!({"oversized_value": 1}))
        } else {
            (3, json!({}))
        };
        Self {
            rejected,
            extra_mib: 2 * size_mib,
            ..Self::without_rejects(source, written)
        }
    }

    /// Builds a row of `size_mib` values of 1 MiB between two small rows.
    pub fn with_large_row(root: &Path, size_mib: usize) -> Self {
        let source = write_single_file_snapshot(root, "t", &[], |store| {
            store.put("a", "q", "v");
            (0..size_mib)
                .for_each(|column| store.put("b", format!("{column:04}"), vec![b'v'; MIB]));
            store.put("c", "q", "v");
        });
        let (written, rejected) = if size_mib >= 256 {
            (2, json!({"oversized_row": size_mib}))
        } else {
            (size_mib + 2, json!({}))
        };
        Self {
            rejected,
            extra_mib: 2,
            ..Self::without_rejects(source, written)
        }
    }

    /// Builds `region_count` regions, each of `file_count` files whose rows interleave.
    pub fn with_many_files(
        root: &Path,
        region_count: usize,
        file_count: usize,
        rows_per_file: usize,
    ) -> Self {
        let region = |region: usize| {
            let file = |file| {
                StoreFileBuilder::build(|store| {
                    (0..rows_per_file).for_each(|row| {
                        store.put(format!("{region:05}-{row:06}-{file:03}"), "q", [0; 200])
                    })
                })
            };
            (
                if region == 0 {
                    String::new()
                } else {
                    format!("{region:05}")
                },
                (0..file_count).map(file).collect(),
            )
        };
        let source = write_snapshot(
            root,
            "t",
            &[],
            &(0..region_count).map(region).collect::<Vec<_>>(),
        );
        Self {
            extra_mib: file_count * (8 << 10) / MIB,
            ..Self::without_rejects(source, region_count * file_count * rows_per_file)
        }
    }

    /// Writes `text` as a file whose fields are a row key and `data_columns`.
    fn from_text(root: &Path, text: String, data_columns: &str, written: usize) -> Self {
        let file = root.join("in.tsv");
        std::fs::write(&file, text).unwrap();
        Self {
            args: vec![
                "bigtable://p/i/t".into(),
                format!("--columns=HBASE_ROW_KEY,{data_columns}"),
            ],
            ..Self::without_rejects(file.display().to_string(), written)
        }
    }

    /// Builds text of `row_count` values of `size_mib` MiB, and one small value.
    pub fn with_large_text_values(root: &Path, row_count: usize, size_mib: usize) -> Self {
        let value = "v".repeat(size_mib * MIB);
        let text = (0..row_count)
            .map(|row| format!("r{row}\t{value}\n"))
            .collect::<String>()
            + "s\tv\n";
        let (written, rejected) = match size_mib > 100 {
            true => (1, json!({"oversized_value": row_count})),
            false => (1 + row_count, json!({})),
        };
        Self {
            rejected,
            extra_mib: size_mib,
            ..Self::from_text(root, text, "f:q", written)
        }
    }

    /// Builds text with a value in each of 1,000 families, for an import with `--memory 32MiB`.
    pub fn with_many_families(root: &Path, row_count: usize) -> Self {
        const FAMILY_COUNT: usize = 1000;
        let text = (0..row_count).map(|row| format!("r{row}{}\n", "\tv".repeat(FAMILY_COUNT)));
        let columns = Vec::from_iter((0..FAMILY_COUNT).map(|family| format!("f{family}:q")));
        Self {
            memory_mib: 32,
            // The code of a debug build is several times as large.
            extra_mib: if cfg!(debug_assertions) { 48 } else { 16 },
            ..Self::from_text(
                root,
                text.collect(),
                &columns.join(","),
                row_count * FAMILY_COUNT,
            )
        }
    }

    /// Builds a rejects file with one value of `size_mib` MiB, each of whose bytes is escaped.
    pub fn with_large_rejected_value(root: &Path, size_mib: usize) -> Self {
        let header = r#"{"format":"hb2bt-rejects","version":1,"job":"j","cells":1}"#;
        let value = r"\\x00".repeat(size_mib * MIB);
        let line = format!(
            r#"{{"row":"r","family":"f","qualifier":"q","timestamp":1,"value":"{value}","table":"t"}}"#
        );
        let file = root.join("rejects.jsonl");
        std::fs::write(&file, format!("{header}\n{line}\n")).unwrap();
        Self {
            args: vec!["bigtable://p/i".into(), "--merge".into()],
            extra_mib: size_mib,
            ..Self::without_rejects(file.display().to_string(), 1)
        }
    }

    /// Imports the source and asserts on the result. Returns the peak memory and its limit in
    /// MiB.
    pub fn assert_import(&self) -> (usize, usize) {
        let fake = Fake::start(Options {
            count_only: true,
            ..Options::default()
        })
        .unwrap();
        let directory = tempfile::tempdir().unwrap();
        let mut child = Command::new("sh")
            .args([
                "-c",
                r#"ulimit -n 1024 && exec "$@""#,
                "sh",
                env!("CARGO_BIN_EXE_hb2bt"),
                "import",
                &self.source,
            ])
            .args(&self.args)
            .args([
                "--memory",
                &format!("{}MiB", self.memory_mib),
                "--report",
                "report.json",
            ])
            .env("BIGTABLE_EMULATOR_HOST", fake.address().to_string())
            .current_dir(&directory)
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(directory.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut peak_kib = 0;
        while child.try_wait().unwrap().is_none() {
            let status =
                std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let high_water_kib = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?
                    .trim_end_matches("kB")
                    .trim()
                    .parse()
                    .ok()
            });
            peak_kib = peak_kib.max(high_water_kib.unwrap_or(0));
            std::thread::sleep(Duration::from_millis(1));
        }

        let read = |name| std::fs::read_to_string(directory.path().join(name)).unwrap();
        assert_eq!(
            child.wait().unwrap().code(),
            Some((self.rejected != json!({})).into()),
            "{}",
            read("log")
        );
        let (report, counters) = (
            serde_json::from_str::<Value>(&read("report.json")).unwrap(),
            fake.counters(),
        );
        assert_eq!(
            (&report["written"], &report["set_aside"]),
            (&json!(self.written), &self.rejected)
        );
        assert_eq!(
            (counters.mutation_count, counters.invalid_call_count),
            (self.written as u64, 0)
        );
        let (peak_mib, limit_mib) = (peak_kib >> 10, self.memory_mib + self.extra_mib);
        assert!((1..=limit_mib).contains(&peak_mib), "{peak_mib} MiB");
        (peak_mib, limit_mib)
    }
}
