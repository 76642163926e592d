//! Measures the CPU time of the jobs that have no Java baseline in `benches/run`, on 300 MB tables
//! written by real HBase.
//!
//! `cargo bench -p hb2bt --bench job_cpu_time`

#[path = "../tests/it/sandbox.rs"]
#[expect(dead_code, reason = "only the integration tests use the other helpers")]
mod sandbox;

use bigtable_fake::{Fake, Options, TlsIdentity};
use sandbox::Sandbox;
use test_support::{TokenServer, build_hbase_command, capture_stdout, read_child_cpu_seconds};

fn main() {
    let (fake, tokens) = (
        Fake::start(Options::default()).unwrap(),
        TokenServer::start(),
    );
    let sandbox = Sandbox::with_bigtable(fake.address()).with_env([
        (
            "GOOGLE_APPLICATION_CREDENTIALS",
            tokens.write_credentials_file().display().to_string(),
        ),
        ("GCE_METADATA_HOST", tokens.host()),
    ]);
    let table_args = "300 10 100 1 SNAPPY NONE".split(' ');
    capture_stdout(
        build_hbase_command("large-table")
            .arg(sandbox.path("typical"))
            .args(table_args),
    );
    capture_stdout(
        build_hbase_command("large-mob-table")
            .arg(sandbox.path("values"))
            .arg("300"),
    );

    let certificate = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(sandbox.path("ca.pem"), certificate.cert.pem()).unwrap();
    let tls = TlsIdentity {
        certificate_pem: certificate.cert.pem(),
        key_pem: certificate.signing_key.serialize_pem(),
    };
    let [plaintext_server, tls_server] = [None, Some(tls)].map(|tls| {
        Fake::start(Options {
            tls,
            count_only: true,
            ..Options::default()
        })
        .unwrap()
    });
    let import = |scheme, fake: &Fake| {
        format!(
            "import typical bigtable://p/i/tROUND --endpoint {scheme}://{}",
            fake.address()
        )
    };

    let run = |line: &str| sandbox.run(line.split(' ')).assert_success();
    run("import typical bigtable://p/i/t");
    run("hash typical hashes");
    println!("|Job|CPU s|\n|---|--:|");
    for (name, line) in [
        ("`count`", "count typical"),
        ("`check`", "check typical"),
        ("`import`", &import("http", &plaintext_server)),
        (
            "`import` over TLS",
            &(import("https", &tls_server) + " --ca-file ca.pem"),
        ),
        ("`count` of a Bigtable table", "count bigtable://p/i/t"),
        ("`verify`", "verify typical bigtable://p/i/t"),
        ("`verify` from hashes", "verify hashes bigtable://p/i/t"),
        ("`count` of 100 KB values", "count values/plain"),
        ("The same as MOB", "count values/mob"),
    ] {
        let mut seconds = ["1", "2", "3", "4", "5"].map(|round| {
            let before = read_child_cpu_seconds();
            run(&line.replace("ROUND", round));
            read_child_cpu_seconds() - before
        });
        seconds.sort_by(f64::total_cmp);
        println!("|{name}|{:.2}|", seconds[2]);
    }
}
