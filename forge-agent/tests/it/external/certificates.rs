//! An upstream whose certificate is from a company's own authority.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use forge_harness_agent::{CommandAgent, Model};
use serde_json::json;

use super::{PROGRAMS, ask, is_rerun, poster, rerun};
use crate::trial;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Starts a server that `ca.pem` in `dir` vouches for, and gives its URL.
fn serve(dir: &Path) -> (Server, String) {
    let new = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=model -keyout model.key -out model.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let arguments = new.split(' ').chain(rest.split(' '));
        let made = Command::new("openssl").args(arguments).current_dir(dir).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let mut python = Command::new("python3");
    python.arg(format!("{PROGRAMS}/tls.py")).args([dir.join("model.pem"), dir.join("model.key")]);
    let mut server = Server(python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, format!("https://127.0.0.1:{port}/v1"))
}

fn client(url: &str) -> CommandAgent {
    let upstream = Model::default().base_url(url).api_key("mock").retries(0);
    poster("OPENAI_BASE_URL", "/chat/completions", "OPENAI_API_KEY").upstream(upstream)
}

#[tokio::test]
async fn the_proxy_trusts_the_authorities_that_the_childs_client_would() {
    if is_rerun() {
        let mut agent = client(&env::var("UPSTREAM").unwrap());
        return assert_eq!(ask(&mut agent, &trial(json!({})), "{}").await.unwrap().text, "200");
    }
    let dir = tempfile::tempdir().unwrap();
    let (_server, url) = serve(dir.path());
    let (bundle, damaged) = (
        dir.path().join("ca.pem"),
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    );
    fs::write(&bundle, damaged.to_owned() + &fs::read_to_string(&bundle).unwrap()).unwrap();
    for name in ["REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"] {
        let variables =
            [(name, bundle.to_str().unwrap()), ("CURL_CA_BUNDLE", "gone.pem"), ("UPSTREAM", &url)];
        rerun("the_proxy_trusts_the_authorities_that_the_childs_client_would", &variables);
    }
}

#[tokio::test]
async fn an_authority_that_is_given_to_one_child_is_trusted_for_that_child_alone() {
    let dir = tempfile::tempdir().unwrap();
    let (_server, url) = serve(dir.path());
    let mut trusting = client(&url).env("NODE_EXTRA_CA_CERTS", dir.path().join("ca.pem"));
    assert_eq!(ask(&mut trusting, &trial(json!({})), "{}").await.unwrap().text, "200");
    let error = ask(&mut client(&url), &trial(json!({})), "{}").await.unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");
}
