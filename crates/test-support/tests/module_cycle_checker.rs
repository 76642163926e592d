//! Tests of `scripts/check-module-cycles`.

use test_support::{build_python_command, repository_path, write_file};

/// Checks a crate named `hb2bt` whose `src/` has `files`. Returns the reported violations.
fn run_checker(files: &[(&str, &str)]) -> String {
    let directory = tempfile::tempdir().unwrap();
    for (path, source) in files {
        write_file(&directory.path().join("hb2bt/src").join(path), source);
    }
    let output = build_python_command()
        .arg(repository_path("scripts/check-module-cycles"))
        .arg("hb2bt")
        .current_dir(&directory)
        .output()
        .unwrap();
    let violations = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.success(), violations.is_empty());
    violations.replace("hb2bt/src/", "")
}

#[test]
#[ignore = "needs Python"]
fn file_cycle_through_reexport_and_inline_path_is_reported() {
    let violations = run_checker(&[
        ("lib.rs", "mod a; mod b; pub use b::*;"),
        ("a.rs", "use crate::{B as Alias}; pub fn run() {}"),
        ("b.rs", "pub struct B; fn call() { super::a::run() }"),
    ]);
    assert_eq!(
        violations,
        "file cycle:\n  a.rs uses crate::B (-> b.rs)\n  b.rs uses super::a::run (-> a.rs)\n"
    );
}

#[test]
#[ignore = "needs Python"]
fn comments_strings_tests_and_reexports_are_not_dependencies() {
    let child = r#"
        /// See [`crate::Parent`].
        pub struct Child(super::Parent);
        const TEXT: &str = "use crate::user::User; }";
        #[cfg(test)]
        mod tests { use crate::user::User; }
    "#;
    let root = "mod child; mod user; pub use child::Child; pub struct Parent;";
    let check_with_root = |root| {
        let user = "pub struct User(crate::Child);";
        run_checker(&[("lib.rs", root), ("child.rs", child), ("user.rs", user)])
    };
    assert_eq!(check_with_root(root), "");
    let root_that_uses_child = format!("{root} fn consume(_: Child) {{}}");
    assert!(check_with_root(&root_that_uses_child).contains("lib.rs uses Child (-> child.rs)"));
}

#[test]
#[ignore = "needs Python"]
fn directory_cycle_without_file_cycle_is_reported() {
    let violations = run_checker(&[
        ("lib.rs", "mod a; mod b;"),
        ("a/mod.rs", "pub mod high; pub mod low;"),
        ("a/high.rs", "use crate::b::B;"),
        ("a/low.rs", "pub struct Low;"),
        ("b/mod.rs", "pub struct B(crate::a::low::Low);"),
    ]);
    assert_eq!(
        violations,
        "directory cycle:\n  a/high.rs uses crate::b::B (-> b)\n  b/mod.rs uses crate::a::low::Low (-> a)\n"
    );
}

#[test]
#[ignore = "needs Python"]
fn import_between_layers_is_reported() {
    let violations = run_checker(&[
        ("lib.rs", "mod job; mod sink; mod source; mod transform;"),
        ("job/mod.rs", "pub struct Job(crate::source::Source);"),
        ("sink/mod.rs", "use crate::job::Job;"),
        ("source/mod.rs", "pub struct Source;"),
        ("transform/mod.rs", "pub use crate::source::Source;"),
    ]);
    assert_eq!(
        violations,
        "sink/ must not import job/: sink/mod.rs uses crate::job::Job\n\
         transform/ must not import source/: transform/mod.rs uses crate::source::Source\n"
    );
}
