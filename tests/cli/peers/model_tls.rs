//! Models over real TLS, with certificates that `openssl` makes.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};

const MAKE_CERTIFICATES: &str = "
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=ours -keyout ours.key -out ours.pem && $new -subj /CN=other -keyout other.key -out other.pem &&
    $new -subj /CN=model -keyout model.key -out model.pem -CA ours.pem -CAkey ours.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn every_api_streams_over_tls_and_only_to_a_server_that_is_trusted() {
    let mut scratch = Scratch::new();
    scratch.shell(MAKE_CERTIFICATES).success();
    let certificate = CertificateDer::from_pem_file(scratch.path("model.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(scratch.path("model.key")).unwrap();
    let config = Arc::new(
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap(),
    );
    scratch
        .tool("one", "query: SELECT 1")
        .tool("ask", "prompt: Go.\ncan_call: [one]");
    let ours = scratch.path("ours.pem");
    let other = scratch.path("other.pem");
    for api in Api::ALL {
        let config = Arc::clone(&config);
        let secure = move |stream| {
            StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), stream)
        };
        let model = FakeModel::start_behind(
            api,
            [Say::call("one", json!({})), Say::text("Done.")],
            secure,
        );
        scratch.settings(&model.settings().replace("http:", "https:"));
        scratch
            .set("SSL_CERT_FILE", other.display())
            .run(&["run", "ask"])
            .fails(1, "certificate")
            .stderr_has("SSL_CERT_FILE");
        assert!(model.requests().is_empty());
        scratch
            .set("SSL_CERT_FILE", ours.display())
            .run(&["run", "ask"])
            .prints("Done.");
    }
}
