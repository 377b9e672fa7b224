use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use flate2::{Compression, write::GzEncoder};
use forge_harness_store::loops::History;
use serde_json::json;

use super::Fleet;

impl Fleet {
    /// Bytes as an SQL literal.
    fn blob(&self, bytes: &[u8]) -> String {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        if self.database.is_postgres() { format!("'\\x{hex}'") } else { format!("x'{hex}'") }
    }
}

#[test]
fn a_job_can_bring_no_url_command_path_or_option() {
    let fleet = Fleet::new("1m");
    for words in [
        "../a",
        "file:///a.git",
        "a --base=--upload-pack=false",
        "a --base refs/pull/1/head",
        "a --base main:other",
        "a --test=--config=x",
        "a --package $(false)",
        "a --max-dollars NaN",
    ] {
        fleet.cli("jobs add").args(words).run().exits(2).says("expected a");
    }
    // As somebody with the database's password could write them.
    let of = |request| json!({"format": 1, "request": request}).to_string();
    let payloads = [
        (of(json!({"proposer_command": "touch \"$AROUND/ran\""})), "unknown field"),
        (of(json!({"url": "b.git"})), "unknown field"),
        (of(json!({"limits": {"env": {"A": "b"}}})), "unknown field"),
        (of(json!({"base": "--upload-pack=touch ran"})), "expected a branch"),
        (of(json!({"suite": "../x"})), "expected a name"),
        (of(json!({"\0\u{1b}[2J": 1})), "unknown field"),
        (json!({"format": 2, "request": {"new": 1}}).to_string(), "needs a newer forge-harness"),
        ("[".into(), "can't read the job"),
    ];
    let jobs = payloads.map(|(payload, reason)| {
        let (id, payload) = (fleet.add("a"), fleet.blob(payload.as_bytes()));
        let table = fleet.table();
        fleet.database.execute(&format!("UPDATE {table} SET job = {payload} WHERE id = '{id}'"));
        (id, reason)
    });
    fleet.finish("w1").omits("\u{1b}");
    for (id, reason) in jobs {
        fleet.expect_failure(&id, 1, reason);
    }
    fleet.cli("jobs list").run().exits(0).omits("\u{1b}");
    assert!(!fleet.around.has("ran") && !fleet.around.has("w1/0/a/clone"));
}

#[test]
fn a_job_keeps_to_the_workers_bases_and_limits() {
    let fleet = Fleet::new("1m");
    fleet.list("b", "bases = ['release/*', 'pull/*', 'v1']\nlimits = { iterations = 1 }");
    let commit = fleet.git("-C b.git rev-parse main");
    for name in
        ["heads/release/2", "heads/stranger", "pull/1/head", "tags/v1", "tags/refs/heads/v1"]
    {
        fleet.git(&format!("-C b.git update-ref refs/{name} {commit}"));
    }
    let refused = [
        ("stranger", "neither the default branch nor"),
        (&*commit, "neither the default branch nor"),
        ("pull/1/head", "has no branch"),
        ("v1", "has no branch"),
    ];
    let refused = refused.map(|(base, reason)| (fleet.add(&format!("b --base {base}")), reason));
    let greedy = fleet.add("b --base release/2 --iterations 50");
    fleet.finish("w1");
    for (id, reason) in refused {
        fleet.expect_failure(&id, 1, reason);
    }
    fleet.expect_branch("b", &greedy, &["maths"]);
}

#[test]
fn a_checkpoint_can_bring_no_path_and_no_code() {
    let fleet = Fleet::new("2s");
    let id = fleet.add("a");
    let file = format!("'{id}', '../../spec', {}", fleet.blob(b""));
    fleet.database.execute(&format!("INSERT INTO job_files VALUES ({file})"));
    fleet.finish("w1");
    fleet.expect_failure(&id, 1, "a file that no loop makes");

    // Its history names a commit that changes more than the spec.
    let id = fleet.add("a");
    fleet.kill_at("w1", "propose maths music");
    let pushed = fleet.git("-C a.git for-each-ref refs/heads/forge");
    fleet.around.write("agent/unwanted", "");
    fleet.commit();
    fleet.git("-C agent push --quiet ../a.git main");
    let (_, history) = History::all(&fleet.around.path("w1/0/a/clone")).unwrap().remove(0);
    let mut forged = json!(history);
    forged["format"] = 1.into();
    forged["iterations"][0]["fate"]["commit"] = fleet.git("-C agent rev-parse main").into();
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    write!(packed, "{forged}").unwrap();
    let content = fleet.blob(&packed.finish().unwrap());
    let update = format!("UPDATE job_files SET content = {content} WHERE path = 'history.json'");
    fleet.database.execute(&update);
    fleet.finish("w1");
    fleet.expect_failure(&id, 2, "a commit that no loop makes");
    assert_eq!(fleet.git("-C a.git for-each-ref refs/heads/forge"), pushed);

    // The commit that it started from is taken off the branch, and stays in this worker's clone.
    let id = fleet.add("a");
    fleet.kill_at("w1", "trial *");
    fleet.git("-C a.git update-ref refs/heads/main main~");
    fleet.finish("w1");
    fleet.expect_failure(&id, 2, "has left its base");
}

#[test]
fn the_suite_and_the_proposer_get_neither_the_database_nor_the_token() {
    let fleet = Fleet::new("1m");
    fleet.add("a --iterations 1");
    let (token, url) = ("canary-0123456789-token", fleet.database.location().url().to_owned());
    let worker = fleet.worker("w1").arg("--until-idle").env("FORGE_TOKEN", token);
    let worker = worker.env("COPY", format!("Bearer {token}")).env("DATABASE_URL", &url);
    let worker = worker.env("OTHER_COPY", fleet.database.url()).env("MODEL_API_KEY", "needed");
    worker.env("SCRIPT_SHELL", r#"env >"$AROUND/suite.env""#).run().exits(0).omits(token);
    for file in ["suite.env", "proposer.env"] {
        let variables = fleet.around.read(file);
        assert!(variables.contains("MODEL_API_KEY=needed"));
        for secret in [token, &url, fleet.database.url(), "a.git"] {
            assert!(!variables.contains(secret), "{file} has {secret}");
        }
    }
}

#[test]
fn credentials_in_a_remotes_url_reach_no_log_row_or_clone() {
    let fleet = Fleet::new("2s");
    let remote = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = remote.local_addr().unwrap();
    thread::spawn(move || {
        for mut stream in remote.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            let head = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nConnection: close\r\n\r\n";
            let _ = stream.write_all(head.as_bytes());
        }
    });
    fleet.list("b", "");
    // Git names the user when it lacks a password, and a token often stands there.
    fleet.around.edit("worker.toml", "'a.git'", &format!("'http://canary@{address}/a.git'"));
    fleet.around.edit("worker.toml", "'b.git'", &format!("'http://bot:canary@{address}/b.git'"));
    let ids = ["a", "b"].map(|repo| fleet.add(repo));
    let worker = fleet.worker("w1").arg("--until-idle").env("no_proxy", "*");
    worker.env("GIT_CONFIG_NOSYSTEM", "1").env("SSH_ASKPASS", "").run().exits(0).omits("canary");
    fleet.cli("jobs list --json").run().exits(0).omits("canary");
    for (id, repo) in ids.iter().zip(["a", "b"]) {
        fleet.expect_failure(id, 3, &address.to_string());
        assert!(!fleet.around.read(&format!("w1/0/{repo}/clone/.git/config")).contains("canary"));
    }
}

#[test]
fn a_wrong_configuration_is_refused_with_its_place_and_without_its_password() {
    let around = forge_harness_tests::Repo::empty();
    let worker = || crate::cli(around.root(), "worker --until-idle --folder folder").run();
    worker().exits(2).says("worker.toml");
    let repo = "[repos.a]\nurl = 'a.git'\nproposer_command = 'true'\n";
    for (text, message) in [
        (String::new(), "lists no repo"),
        (format!("{repo}command = 'x'"), "line 4: unknown field `command`"),
        (format!("{repo}limits.call = 1"), "expected one of `iterations`, `calls`"),
        (format!("{repo}limits.time = '5'"), "line 4: time unit needed"),
        (format!("{repo}limits.dollars = nan"), "is no amount"),
        (format!("{repo}path = '../x'"), "inside the repo"),
        (format!("{repo}bases = ['refs/pull/*']"), "expected a branch"),
        (format!("lease = '1s'\n{repo}"), "from 2s"),
        ("[repos.a]\nurl = 'a.git'".into(), "with proposer_model"),
        ("[repos.'../a']\nurl = 'a.git'".into(), "expected a name"),
        ("[repos.a]\nurl = 'http://bot:canary@127.0.0.1/a".into(), "line 2"),
        ("[repos]\na = 'http://bot:canary@127.0.0.1/a'".into(), "line 2"),
    ] {
        around.write("worker.toml", text);
        worker().exits(2).says(message).omits("canary");
    }
}

#[test]
fn a_password_is_withheld_however_the_databases_url_spells_it() {
    // A worker on SQLite has none, and the test's server takes its own alone.
    let fleet = Fleet::new("1m");
    let Ok(mut url) = reqwest::Url::parse(fleet.database.url()) else { return };
    let password = url.password().unwrap().to_owned();
    url.set_password(None).unwrap();
    url.query_pairs_mut().append_pair("password", &password);
    let worker = fleet.worker("w1").arg("--until-idle").env("FORGE_DATABASE_URL", url.as_str());
    worker.env("COPY", &password).run().exits(0).says("won't get COPY").omits(&password);
}
