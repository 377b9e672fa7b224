//! What a child inherits from the harness: variables, limits and certificate authorities.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
};

use forge_harness_agent::{
    __private::TrialFolder, CommandAgent, Model, Turn, WorkerAgent, mock::Mock,
};
use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{PROGRAMS, ask, is_rerun, poster, rerun, shell};
use crate::{spec::commit_all, trial};

#[tokio::test]
async fn git_in_a_trials_folder_does_not_reach_the_users_repository() {
    if is_rerun() {
        let repo = PathBuf::from(env::var("GIT_WORK_TREE").unwrap());
        let mut turn = Turn::new("");
        turn.folder = Some(Arc::new(TrialFolder::new(repo.join("trials/1"))));
        let scope = trial();
        let mut command = shell(r#"cd "$FORGE_TRIAL_DIR"; git reset --hard; true"#);
        ask(&mut command, &scope, &turn).await.unwrap();
        let program = r#"
import json, subprocess
turn = json.loads(input())
subprocess.run(["git", "reset", "--hard"], cwd=turn["dir"])
print(json.dumps({"id": turn["id"], "answer": ""}))
"#;
        ask(&mut WorkerAgent::new("python3").args(["-c", program]), &scope, &turn).await.unwrap();

        let mut own = shell(
            r#"cd "$FORGE_TRIAL_DIR"; git init -q; mkdir a; cd a; git rev-parse --show-prefix"#,
        );
        return assert_eq!(ask(&mut own, &scope, &turn).await.unwrap().text, "a/");
    }
    let repo = tempfile::tempdir().unwrap();
    let (root, file) = (repo.path().to_str().unwrap(), repo.path().join("work"));
    fs::write(&file, "committed").unwrap();
    commit_all(repo.path());
    fs::write(&file, "edited").unwrap();
    let (git, index) = (format!("{root}/.git"), format!("{root}/.git/index"));
    let as_in_a_hook = [("GIT_DIR", &*git), ("GIT_WORK_TREE", root), ("GIT_INDEX_FILE", &index)];
    rerun("git_in_a_trials_folder_does_not_reach_the_users_repository", &as_in_a_hook);
    assert_eq!(fs::read_to_string(file).unwrap(), "edited");
}

#[tokio::test]
async fn many_commands_at_once_do_not_run_out_of_files() {
    if !is_rerun() {
        return rerun("many_commands_at_once_do_not_run_out_of_files", &[]);
    }
    let limit = Rlimit { current: Some(1024), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    let scope = trial();
    // An agent holds its child's files until it is dropped.
    let mut agents: Vec<_> = (0..300).map(|_| shell("echo hi")).collect();
    for reply in join_all(agents.iter_mut().map(|agent| ask(agent, &scope, ""))).await {
        assert_eq!(reply.unwrap().text, "hi");
    }
}

#[tokio::test]
async fn a_client_of_another_provider_goes_through_the_proxy_to_that_provider() {
    let dated = "/openai/deployments/eu-4/chat/completions?api-version=2024-10-21";
    let clients = [
        ("AZURE_OPENAI_ENDPOINT", dated, "AZURE_OPENAI_API_KEY"),
        ("AZURE_OPENAI_ENDPOINT", "/openai/v1/responses", "AZURE_OPENAI_API_KEY"),
        ("GROQ_BASE_URL", "/openai/v1/chat/completions", "GROQ_API_KEY"),
        ("TOGETHER_BASE_URL", "/chat/completions", "TOGETHER_API_KEY"),
    ];
    if is_rerun() {
        let scope = trial();
        for (url, path, key) in clients {
            let reply = ask(&mut poster(url, path, key), &scope, r#"{"model": "m"}"#).await;
            assert_eq!(reply.unwrap().transcript.calls.len(), 1);
        }
        let mut keys = shell("env | grep -c made-up; true");
        return assert_eq!(ask(&mut keys, &scope, "").await.unwrap().text, "0");
    }
    let mock = Mock::with(|_| "Hi");
    let variables = [
        ("AZURE_OPENAI_ENDPOINT", &*(mock.origin() + "/gateway/")),
        ("AZURE_OPENAI_AD_TOKEN", "made-up-azure"),
        ("GROQ_BASE_URL", &mock.origin()),
        ("GROQ_API_KEY", "made-up-groq"),
        ("TOGETHER_BASE_URL", &mock.url()),
        ("TOGETHER_API_KEY", "made-up-together"),
    ];
    rerun("a_client_of_another_provider_goes_through_the_proxy_to_that_provider", &variables);
    let requests = mock.requests();
    let sent =
        requests.iter().map(|it| format!("{} {}", it.header("authorization").unwrap(), it.path()));
    let expected = [
        &format!("Bearer made-up-azure /gateway{dated}"),
        "Bearer made-up-azure /gateway/openai/v1/responses",
        "Bearer made-up-groq /openai/v1/chat/completions",
        "Bearer made-up-together /v1/chat/completions",
    ];
    assert_eq!(sent.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_child_that_signs_in_to_azure_by_itself_keeps_its_endpoint() {
    let endpoint = "http://127.0.0.1:1";
    if !is_rerun() {
        let test = "a_child_that_signs_in_to_azure_by_itself_keeps_its_endpoint";
        return rerun(test, &[("AZURE_OPENAI_ENDPOINT", endpoint)]);
    }
    let mut agent = shell("echo $AZURE_OPENAI_ENDPOINT$AZURE_OPENAI_API_KEY$GROQ_API_KEY");
    assert_eq!(ask(&mut agent, &trial(), "").await.unwrap().text, endpoint);
}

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
        return assert_eq!(ask(&mut agent, &trial(), "{}").await.unwrap().text, "200");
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
    assert_eq!(ask(&mut trusting, &trial(), "{}").await.unwrap().text, "200");
    let error = ask(&mut client(&url), &trial(), "{}").await.unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");
}
