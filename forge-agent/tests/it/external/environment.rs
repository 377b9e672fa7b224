//! What a child inherits from the harness.

use std::{env, fs, path::PathBuf, sync::Arc};

use forge_harness_agent::{__private::TrialFolder, Turn, WorkerAgent, mock::Mock};
use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use super::{ask, is_rerun, poster, rerun, shell};
use crate::{spec::commit_all, trial};

#[tokio::test]
async fn git_in_a_trials_folder_does_not_reach_the_users_repository() {
    if is_rerun() {
        let repo = PathBuf::from(env::var("GIT_WORK_TREE").unwrap());
        let mut turn = Turn::new("");
        turn.folder = Some(Arc::new(TrialFolder::new(repo.join("trials/1"))));
        let scope = trial(json!({}));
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
    let scope = trial(json!({}));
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
        let scope = trial(json!({}));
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
    assert_eq!(ask(&mut agent, &trial(json!({})), "").await.unwrap().text, endpoint);
}
