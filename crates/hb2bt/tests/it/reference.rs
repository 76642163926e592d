//! Checks that the reference pages document every flag and report key.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use test_support::{list_files, repository_path};

use crate::sandbox::{Sandbox, testdata};

/// Collects the words of `text` that start with `--`.
fn collect_flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with("--")).collect()
}

fn collect_keys(value: &Value, keys: &mut BTreeSet<String>) {
    match value {
        Value::Object(object) => {
            keys.extend(object.keys().cloned());
            object.values().for_each(|value| collect_keys(value, keys));
        }
        Value::Array(array) => array.iter().for_each(|value| collect_keys(value, keys)),
        _ => {}
    }
}

#[test]
fn commands_page_lists_every_subcommand_and_flag() {
    let sandbox = Sandbox::new();
    let page = fs::read_to_string(repository_path("docs/commands.md")).unwrap();
    let help = sandbox.run(["--help"]).assert_success();
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let mut invocations: Vec<_> = lines
        .map_while(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .map(|name| vec![name, "--help"])
        .collect();
    assert!(invocations.contains(&vec!["sync-table", "--help"]));
    // One of Google's flags selects Google's form of these two subcommands.
    invocations.extend(["import", "export"].map(|name| vec![name, "--project=p", "--help"]));
    for args in invocations {
        assert!(page.contains(&format!("`{}", args[0])), "{args:?}");
        let help = sandbox.run(&args).assert_success();
        let (flags, documented_flags) = (collect_flags(&help), collect_flags(&page));
        assert!(flags.contains("--help"), "{help}");
        let undocumented: Vec<_> = flags.difference(&documented_flags).collect();
        assert!(undocumented.is_empty(), "{args:?}: {undocumented:?}");
    }
}

#[test]
fn docs_list_every_report_key() {
    let sandbox = Sandbox::new();
    let mut keys = BTreeSet::new();
    let [unsupported, deletes] = ["snapshots/unfit", "snapshots/deletes"].map(testdata);
    for (args, status) in [
        (&["check", &unsupported, "--json"][..], 1),
        (&["import", &unsupported, "memory:", "--json"], 1),
        (&["count", &deletes, "--json"], 0),
    ] {
        collect_keys(&sandbox.run(args).parse_json(status), &mut keys);
    }
    assert!(keys.contains("largest_rows") && keys.contains("nodes"));
    let pages = list_files(&repository_path("docs")).into_iter();
    let docs: String = pages
        .filter(|file| file.extension().is_some_and(|extension| extension == "md"))
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    keys.retain(|key| !docs.contains(&format!("`{key}`")));
    assert!(keys.is_empty(), "undocumented report keys: {keys:?}");
}
