//! Runs a test's code in a subprocess with its own environment variables, which a test cannot
//! safely change in its own process.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, thread};

const SUBPROCESS_VARIABLE: &str = "HB2BT_TEST_IS_SUBPROCESS";
const RESULT_MARKER: &str = "\nsubprocess result: ";

/// Runs a function in a subprocess that executes the current test again. Create it in the first
/// statement of the test.
pub struct Subprocess(());

impl Subprocess {
    /// In the subprocess, calls `function`, prints its result and exits. In the parent, does
    /// nothing.
    pub fn new(function: impl FnOnce() -> String) -> Self {
        if env::var_os(SUBPROCESS_VARIABLE).is_some() {
            print!("{RESULT_MARKER}{}", function());
            std::process::exit(0);
        }
        Self(())
    }

    /// Returns the function's result in a subprocess whose environment contains only `variables`.
    pub fn run_with_env<K: AsRef<OsStr>, V: AsRef<OsStr>>(
        &self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> String {
        let test_thread = thread::current();
        let test_name = test_thread
            .name()
            .expect("run_with_env must be called on the test's thread");
        let output = Command::new(env::current_exe().unwrap())
            .args([test_name, "--exact", "--nocapture", "--include-ignored"])
            .env_clear()
            .env(SUBPROCESS_VARIABLE, "1")
            .envs(variables)
            .output()
            .unwrap();
        match String::from_utf8_lossy(&output.stdout).split_once(RESULT_MARKER) {
            Some((_, result)) => result.to_owned(),
            None => panic!("{}", String::from_utf8_lossy(&output.stderr)),
        }
    }
}
