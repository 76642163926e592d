//! Tests of server startup and shutdown, TLS, authentication and request headers.

use std::io::Read;
use std::net::TcpStream;

use bigtable_fake::{Error, Fake, Options, TlsIdentity};
use tonic::Code;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

use crate::client::*;
use crate::requests::*;
use crate::v2;

#[test]
fn fake_starts_without_runtime_and_closes_connections_on_drop() {
    let fake = Fake::start(Options::default()).unwrap();
    let port = fake.address().port();
    let second = Fake::start(Options {
        port,
        ..Options::default()
    });
    assert!(
        matches!(second, Err(Error::Listen { port: reported_port, .. }) if reported_port == port)
    );

    let mut socket = TcpStream::connect(fake.address()).unwrap();
    socket
        .read_exact(&mut [0; 9])
        .expect("expected the header of a SETTINGS frame");
    drop(fake);
    socket
        .read_to_end(&mut Vec::new())
        .expect("expected the server to close the connection");
}

#[tokio::test]
async fn tls_server_requires_current_bearer_token() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let tls = TlsIdentity {
        certificate_pem: identity.cert.pem(),
        key_pem: identity.signing_key.serialize_pem(),
    };
    let tls_config =
        ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&tls.certificate_pem));
    let invalid_identity = Some(TlsIdentity {
        key_pem: "no key".into(),
        ..tls.clone()
    });
    assert!(matches!(
        Fake::start(Options {
            tls: invalid_identity,
            ..Options::default()
        }),
        Err(Error::Tls(_))
    ));

    let (fake, _, plaintext_client) = start_fake(Options {
        tls: Some(tls),
        token: Some("one".into()),
        ..Options::default()
    });
    assert!(plaintext_client.write(build_batch(1)).await.is_err());
    let endpoint = Endpoint::from_shared(format!("https://{}", fake.address())).unwrap();
    let anonymous = Client::from_endpoint(endpoint.tls_config(tls_config).unwrap());
    assert_eq!(
        to_code(anonymous.write(build_batch(1)).await),
        Code::Unauthenticated
    );
    let client = anonymous.with_header(("authorization", "Bearer one"));
    client.write_successfully(build_batch(1)).await;
    fake.set_token(Some("two"));
    assert_eq!(
        to_code(client.write(build_batch(1)).await),
        Code::Unauthenticated
    );

    let calls = fake.recorded_calls();
    assert_eq!((calls.len(), &*calls[1].method), (3, "MutateRows"));
    assert_eq!(calls[1].headers["authorization"], "Bearer one");
}

#[tokio::test]
async fn routing_and_feature_headers_are_validated() {
    let (_fake, _, client) = start_fake(Options {
        app_profiles: vec!["bulk".into()],
        ..Options::default()
    });
    let read = async |route: String, profile: &str| {
        let request = v2::ReadRowsRequest {
            app_profile_id: profile.into(),
            ..Default::default()
        };
        client
            .with_header(("x-goog-request-params", &route))
            .read(request)
            .await
            .code()
    };
    let route = |profile| format!("table_name={TABLE}&app_profile_id={profile}");
    assert_eq!(read(route(""), "").await, Code::Ok);
    assert_eq!(read(route("bulk"), "bulk").await, Code::Ok);
    assert_eq!(read(route("other"), "other").await, Code::NotFound);
    assert_eq!(read(route(""), "bulk").await, Code::InvalidArgument);
    assert_eq!(
        read(format!("table_name={TABLE}2"), "").await,
        Code::InvalidArgument
    );
    assert_eq!(read(String::new(), "").await, Code::InvalidArgument);
    let unpadded = client.with_header(("bigtable-features", "GAEgASgBMAE4AQ"));
    assert_eq!(
        to_code(unpadded.write(build_batch(1)).await),
        Code::InvalidArgument
    );
}

#[tokio::test]
async fn outage_and_permission_denial_fail_calls() {
    let (fake, _, client) = start_fake(Options::default());
    let ping = async || {
        let request = v2::PingAndWarmRequest {
            name: INSTANCE.into(),
            ..Default::default()
        };
        to_code(
            client
                .data_client()
                .ping_and_warm(client.build_request("name", INSTANCE, request))
                .await,
        )
    };
    fake.set_outage(true);
    assert_eq!(ping().await, Code::Unavailable);
    fake.set_outage(false);
    fake.set_permission_denied(true);
    assert_eq!(ping().await, Code::PermissionDenied);
    fake.set_permission_denied(false);
    assert_eq!(ping().await, Code::Ok);

    let unsupported = client
        .data_client()
        .check_and_mutate_row(v2::CheckAndMutateRowRequest::default())
        .await;
    assert_eq!(to_code(unsupported), Code::Unimplemented);
}
