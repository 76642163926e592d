//! Tests of the `bigtable-fake` command.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use test_support::capture_stdout;
use tonic::Code;

use crate::client::*;
use crate::requests::*;

fn build_command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bigtable-fake"));
    command.args(arguments.split(' '));
    command
}

struct ChildGuard(Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
async fn command_prints_address_and_counters() {
    let arguments =
        "--port 0 --count-only --faults 1 --fault-kinds omitted-entries,reset-row --capacity 1000";
    let mut server = ChildGuard(
        build_command(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(server.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let client = Client::new(lines.next().unwrap().parse().unwrap());
    client.create_table("t", &["a"], &[]).await.unwrap();
    let codes = client.write(build_batch(1)).await.unwrap();
    assert_eq!(codes, [None::<Code>]);

    capture_stdout(Command::new("sh").args(["-c", &format!("kill {}", server.0.id())]));
    let counters = lines.next().unwrap();
    assert!(
        counters.starts_with("calls=2 refused=0 invalid=0 faults=1 entries="),
        "{counters}"
    );
    assert!(server.0.wait().unwrap().success());
}

#[test]
fn command_prints_help_version_and_usage_errors() {
    assert!(capture_stdout(&mut build_command("--help")).contains("export BIGTABLE_EMULATOR_HOST"));
    assert_eq!(
        capture_stdout(&mut build_command("--version")),
        concat!("bigtable-fake ", env!("CARGO_PKG_VERSION"), "\n")
    );
    let other_fake = bigtable_fake::Fake::start(Default::default()).unwrap();
    let port_in_use = format!("--port {}", other_fake.address().port());
    for (arguments, hint) in [
        ("--faults 20", "from 0 to 1"),
        (&port_in_use, "use port 0 to select an unused port"),
    ] {
        let output = build_command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(hint));
    }
}
