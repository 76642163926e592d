//! Tests the commands and links in the manual and in `--help`.

use std::fs;

use test_support::{list_files, repository_path};

use crate::import::{INSTANCE, assert_table_equals, start_bigtable};
use crate::sandbox::{Sandbox, testdata};
use crate::scan_cases::ScanCase;

#[test]
fn migration_guide_commands_round_trip_table() {
    let (fake, sandbox) = start_bigtable();
    let export = testdata("snapshots/pair");
    let expand_variables = |argument: &str| match argument.trim_matches('"') {
        "$EXPORT" => export.clone(),
        "$DEST" => INSTANCE.to_owned(),
        "$DEST/$TABLE" => format!("{INSTANCE}/pair"),
        "$FIRST" => "before".to_owned(),
        "$FINAL" => "after".to_owned(),
        argument => argument.to_owned(),
    };
    let page = fs::read_to_string(repository_path("docs/migration.md")).unwrap();
    for line in page.lines().filter_map(|line| line.strip_prefix("hb2bt ")) {
        sandbox
            .run(line.split(' ').map(expand_variables))
            .assert_success();
    }
    let cases = ScanCase::load_all(&test_support::testdata(""));
    let after = (cases.iter()).find(|case| case.source == export && case.args[1] == "after");
    let expected = after.unwrap().read_expected();
    assert_table_equals(&fake, "pair", &expected);
    assert_eq!(sandbox.run(["scan", "rollback"]).assert_success(), expected);
}

#[test]
fn documentation_links_resolve() {
    let mut pages = list_files(&repository_path("docs"));
    pages.retain(|file| file.extension().is_some_and(|extension| extension == "md"));
    pages.extend(["README.md", "benches/README.md", "testdata/README.md"].map(repository_path));
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1);
        let links = links.map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                file => page.parent().unwrap().join(file),
            };
            assert!(target.exists(), "{page:?}: {link}");
            let is_heading = |line: &str| {
                let title = line
                    .trim_start_matches(['#', ' '])
                    .replace([',', '`', ':'], "");
                line.starts_with('#') && title.to_lowercase().replace(' ', "-") == heading
            };
            assert!(
                heading.is_empty() || fs::read_to_string(target).unwrap().lines().any(is_heading),
                "{page:?}: {link}"
            );
        }
    }
}

#[test]
fn every_command_has_help_example_and_completion() {
    let sandbox = Sandbox::new();
    let (help, completions) = (
        sandbox.run(["--help"]).assert_success(),
        sandbox.run(["completions", "bash"]).assert_success(),
    );
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<_> = list
        .map_while(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(names.contains(&"import") && names.contains(&"sync-table"));
    for name in names {
        let help = sandbox.run([name, "--help"]).assert_success();
        let (_, examples) = help.split_once("Example").expect(name);
        assert!(examples.contains(&format!("hb2bt {name} ")), "{help}");
        assert!(completions.contains(name), "{name}");
    }
    assert_eq!(
        sandbox.run(["--version"]).assert_success(),
        format!("hb2bt {}\n", env!("CARGO_PKG_VERSION"))
    );
}
