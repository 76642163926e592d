//! TLS, access tokens, request headers and unreachable servers, all on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::mpsc;
use std::{env, thread};

use bigtable_fake::{Code, Fake, Options, TlsIdentity};
use bigtable_sink::{Client, Config, Endpoint, Error, ReadQuery};
use test_support::{Subprocess, TokenServer};

use crate::fixture::*;

fn generate_certificate() -> TlsIdentity {
    let certified_key = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    TlsIdentity {
        certificate_pem: certified_key.cert.pem(),
        key_pem: certified_key.signing_key.serialize_pem(),
    }
}

fn start_tls_fixture(token_server: &TokenServer, tls: TlsIdentity, trusted_pem: &str) -> Fixture {
    let options = Options {
        tls: Some(tls),
        app_profiles: vec!["bulk".into()],
        ..Options::default()
    };
    Fixture::with_options(options, |config| {
        let Endpoint::Emulator(address) = &config.endpoint else {
            unreachable!()
        };
        let (url, ca_file) = (
            format!("https://{address}"),
            Some(token_server.write_file(&trusted_pem)),
        );
        config.endpoint = Endpoint::Custom { url, ca_file };
        config.credentials_file = Some(token_server.write_credentials_file());
        config.app_profile = Some("bulk".into());
    })
}

#[test]
fn tls_calls_send_refreshed_token_and_required_headers() {
    let (token_server, tls, cells) = (
        TokenServer::with_lifetime(241),
        generate_certificate(),
        generate_cells(1, 50),
    );
    let fixture = start_tls_fixture(&token_server, tls.clone(), &tls.certificate_pem);
    fixture.table.get_families().unwrap();
    fixture.write_cells(&cells).unwrap();
    assert_cells_equal(&read_cells(&fixture.table, ReadQuery::default()), &cells);

    let name = "projects%2Fp%2Finstances%2Fi%2Ftables%2Ft";
    let calls = fixture.fake.recorded_calls();
    let get_header = |method: &str, name: &str| {
        calls
            .iter()
            .find(|call| call.method == method)
            .unwrap()
            .headers[name]
            .clone()
    };
    assert_eq!(
        get_header("GetTable", "x-goog-request-params"),
        format!("name={name}")
    );
    for (method, features) in [("MutateRows", "GAEgASgBMAE4AQ=="), ("ReadRows", "IAEwATgB")] {
        let routing = format!("table_name={name}&app_profile_id=bulk");
        assert_eq!(get_header(method, "x-goog-request-params"), routing);
        assert_eq!(get_header(method, "bigtable-features"), features);
        assert_eq!(get_header(method, "x-goog-user-project"), "fake-quota");
        assert!(get_header(method, "authorization").starts_with("Bearer token-"));
    }

    let first_authorization = get_header("MutateRows", "authorization");
    wait_until(|| {
        fixture.table.sample_row_keys().unwrap();
        fixture
            .fake
            .recorded_calls()
            .pop()
            .unwrap()
            .headers
            .get("authorization")
            != Some(&first_authorization)
    });
    fixture.fake.set_token(Some("another"));
    let error = fixture.write_cells(&cells).unwrap_err();
    assert!(matches!(error, Error::Unauthenticated { .. }));
    assert!(!format!("{error} {error:?} {:?}", fixture.client).contains("token-"));
}

#[test]
fn untrusted_certificate_fails_before_any_call() {
    let token_server = TokenServer::start();
    let fixture = start_tls_fixture(
        &token_server,
        generate_certificate(),
        &generate_certificate().certificate_pem,
    );
    let message = fixture.table.get_families().unwrap_err().to_string();
    assert!(
        message.contains("cannot reach") && message.contains("certificate"),
        "{message}"
    );
    assert_eq!(fixture.fake.counters().call_count, 0);
}

#[test]
fn plaintext_calls_send_no_token() {
    let token_server = TokenServer::start();
    let fixture = Fixture::with_options(Options::default(), |config| {
        let Endpoint::Emulator(address) = &config.endpoint else {
            unreachable!()
        };
        config.endpoint = Endpoint::Custom {
            url: format!("HTTP://{address}/"),
            ca_file: None,
        };
        config.credentials_file = Some(token_server.write_credentials_file());
    });
    fixture.table.get_families().unwrap();
    assert!(
        !fixture.fake.recorded_calls()[0]
            .headers
            .contains_key("authorization")
    );
    assert!(token_server.requests().is_empty());
}

/// The default retry timeout applies, so any other error would take ten minutes.
#[test]
fn unresponsive_server_is_unreachable() {
    let unresponsive_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client =
        Client::connect(build_config(unresponsive_listener.local_addr().unwrap())).unwrap();
    assert!(matches!(
        client.table("t").sample_row_keys(),
        Err(Error::Unreachable { .. })
    ));
}

#[test]
fn closed_port_is_unreachable() {
    // The socket is bound but does not listen, so that no other test can bind the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let fixture =
        Fixture::with_options(Options::default(), |config| *config = build_config(address));
    let message = fixture
        .write_cells(&generate_cells(1, 1))
        .unwrap_err()
        .to_string();
    assert!(
        message.contains(&address.to_string()) && message.contains("refused"),
        "{message}"
    );
}

#[test]
fn invalid_config_error_names_the_setting() {
    let token_server = TokenServer::start();
    let base_config = Config {
        credentials_file: Some(token_server.write_credentials_file()),
        ..build_config(token_server.host().parse().unwrap())
    };
    let build_custom_config = |scheme: &str, ca_file: Option<PathBuf>| Config {
        endpoint: Endpoint::Custom {
            url: format!("{scheme}{}", token_server.host()),
            ca_file,
        },
        ..base_config.clone()
    };
    let cases = [
        (build_custom_config("", None), "expected https://HOST"),
        (
            build_custom_config("grpc://", None),
            "expected https://HOST",
        ),
        (
            build_custom_config("http://", Some(token_server.write_file(&""))),
            "requires an https://",
        ),
        (
            build_custom_config("https://", Some(token_server.write_file(&"text"))),
            "no certificate",
        ),
        (
            build_custom_config("https://", Some("/no/such.pem".into())),
            "/no/such.pem",
        ),
        (
            Config {
                project: "projects/p".into(),
                ..base_config.clone()
            },
            "valid project id",
        ),
        (
            Config {
                instance: String::new(),
                ..base_config.clone()
            },
            "valid instance id",
        ),
    ];
    for (config, expected) in cases {
        let message = Client::connect(config).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn admin_calls_go_to_the_admin_url() {
    let admin_fixture = Fixture::new();
    let fixture = Fixture::with_options(Options::default(), |config| {
        config.admin_url = Some(format!("http://{}", admin_fixture.fake.address()));
    });
    fixture.table.get_families().unwrap();
    fixture.table.sample_row_keys().unwrap();
    let count_calls =
        |fixture: &Fixture| ["GetTable", "SampleRowKeys"].map(|method| fixture.count_calls(method));
    assert_eq!(
        (count_calls(&admin_fixture), count_calls(&fixture)),
        ([1, 0], [0, 1])
    );

    let url = format!("http://{}", fixture.fake.address());
    let endpoint = Endpoint::Custom { url, ca_file: None };
    let client = Client::connect(Config {
        endpoint,
        ..Config::new("p", "i")
    })
    .unwrap();
    fixture
        .fake
        .fail_calls("GetTable", Code::Unimplemented, "unknown service", 1);
    let message = client.table("t").get_families().unwrap_err().to_string();
    assert!(message.contains("set the admin endpoint"), "{message}");
}

#[test]
fn plaintext_admin_url_gets_no_token_from_a_tls_client() {
    let (token_server, admin_fixture) = (TokenServer::start(), Fixture::new());
    let config = Config {
        endpoint: Endpoint::Custom {
            url: format!("https://{}", admin_fixture.fake.address()),
            ca_file: None,
        },
        admin_url: Some(format!("http://{}", admin_fixture.fake.address())),
        credentials_file: Some(token_server.write_credentials_file()),
        ..Config::new("p", "i")
    };
    Client::connect(config)
        .unwrap()
        .table("t")
        .get_families()
        .unwrap();
    assert!(
        !admin_fixture.fake.recorded_calls()[0]
            .headers
            .contains_key("authorization")
    );
}

/// Starts an HTTP proxy that connects every tunnel to `server`. Returns its address and the head of
/// each CONNECT request.
fn start_proxy(server: SocketAddr) -> (SocketAddr, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, receiver)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut reader, mut head) =
                (BufReader::new(client.try_clone().unwrap()), String::new());
            while reader.read_line(&mut head).unwrap() > "\r\n".len() {}
            sender.send(head).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let mut upstream = TcpStream::connect(server).unwrap();
            let mut upstream_writer = upstream.try_clone().unwrap();
            thread::spawn(move || io::copy(&mut reader, &mut upstream_writer));
            thread::spawn(move || io::copy(&mut upstream, &mut client));
        }
    });
    (address, receiver)
}

#[test]
fn https_proxy_and_no_proxy_are_honored() {
    let child = Subprocess::new(|| {
        let get_variable = |name| env::var(name).unwrap();
        let config = Config {
            endpoint: Endpoint::Custom {
                url: get_variable("SERVER_URL"),
                ca_file: Some(get_variable("CA_FILE").into()),
            },
            ..Config::new("p", "i")
        };
        let result = Client::connect(config).and_then(|client| client.table("t").get_families());
        result.map_or_else(
            |error| error.to_string(),
            |families| format!("{families:?}"),
        )
    });
    let (token_server, tls) = (TokenServer::start(), generate_certificate());
    let ca_file = token_server.write_file(&tls.certificate_pem);
    let fake = Fake::start(Options {
        tls: Some(tls),
        ..Options::default()
    })
    .unwrap();
    let (proxy_address, request_heads) = start_proxy(fake.address());
    let credentials_file = token_server.write_credentials_file();
    let run_child = |proxy_scheme: &str, no_proxy: &str| {
        child.run_with_env([
            ("SERVER_URL", format!("https://{}", fake.address())),
            ("CA_FILE", ca_file.display().to_string()),
            (
                "GOOGLE_APPLICATION_CREDENTIALS",
                credentials_file.display().to_string(),
            ),
            (
                "HTTPS_PROXY",
                format!("{proxy_scheme}://user:secret@{proxy_address}"),
            ),
            ("NO_PROXY", no_proxy.to_owned()),
        ])
    };
    assert_eq!(run_child("http", "127.0.0.1"), "None");
    assert_eq!(request_heads.try_iter().count(), 0);
    assert_eq!(run_child("http", ""), "None");
    let head = request_heads.try_recv().unwrap();
    assert!(
        head.starts_with(&format!("CONNECT {} ", fake.address())),
        "{head}"
    );
    assert!(head.contains("Basic dXNlcjpzZWNyZXQ="), "{head}");
    let message = run_child("socks5", "");
    assert!(
        message.contains("only http:// proxies") && !message.contains("secret"),
        "{message}"
    );
}
