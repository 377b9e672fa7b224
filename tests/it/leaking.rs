//! Keys reach no file or stream, hiding them changes no score, and a trial's folder is out of reach
//! of the user's work.

use std::{
    fs,
    path::{Path, PathBuf},
};

use forge_harness_tests::{Command, Repo, Run, Suite};
use serde_json::{Value, json};

pub const UNRULY: Suite = Suite::new("unruly").features(&["http", "proxy", "tools"]);
const KEY: &str = "sk-proj-Zq8xW2mK5vN1bT7yR4cH9dJ3fL6gP0aSeUoIiXwVnMkBtCyD";

pub fn row(id: impl ToString, act: &str, text: &str) -> Value {
    json!({"id": id.to_string(), "act": act, "text": text.chars().rev().collect::<String>()})
}

fn once(repo: &Repo) -> Command {
    repo.test("").env("FORGE_RERUNS", "off").env("FORGE_TRIAL_RETRIES", "0")
}

pub fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Asserts that no 12 characters of any secret are in what the run printed or stored.
#[track_caller]
fn assert_withheld(repo: &Repo, run: &Run, secrets: &[&str]) {
    let stored = files(&repo.path(".forge")).into_iter().map(|file| {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        (file.display().to_string(), text)
    });
    let shown = [("output", run.to_string()), ("FORGE_REPORT", run.report().to_string())];
    for (place, text) in stored.chain(shown.map(|(place, text)| (place.into(), text))) {
        let text = text.to_lowercase();
        for secret in secrets.iter().map(|secret| secret.to_lowercase()) {
            let leaked =
                (12..=secret.len()).map(|end| &secret[end - 12..end]).find(|it| text.contains(it));
            assert_eq!(leaked, None, "in {place}");
        }
    }
}

#[test]
fn a_key_in_a_clipped_reason_is_redacted() {
    let repo = Repo::new(UNRULY);
    repo.rows([row("a", "say", &format!("The key is {KEY}."))]);
    let run = once(&repo).env("OPENAI_API_KEY", KEY).run();
    assert_withheld(&repo, run.rejects(), &[KEY]);
}

#[test]
fn keys_are_known_by_any_usual_name_and_in_urls_headers_and_dotenv() {
    let secrets =
        ["pg-0d41c7e9a2", "lower-77b3e1f0c", "second-4a9c21d7", "url-5e8b0c3f1a", "dot-93ac51be72"];
    // `app:url-5e8b0c3f1a`, as HTTP's Basic scheme sends it.
    let basic = "YXBwOnVybC01ZThiMGMzZjFh";
    let repo = Repo::new(UNRULY);
    repo.rows(secrets.iter().chain([&basic]).zip(0..).map(|(text, id)| row(id, "say", text)));
    repo.write(".env", format!("export SERVICE_TOKEN=\"{}\" # ours\n", secrets[4]));
    let run = once(&repo)
        .env("PGPASSWORD", secrets[0])
        .env("openai_api_key", secrets[1])
        .env("OPENAI_API_KEY_2", secrets[2])
        .env("DATABASE_URL", format!("postgres://app:{}@localhost/app", secrets[3]))
        .run();
    assert_withheld(&repo, run.rejects(), &[&secrets[..], &[basic]].concat());
}

#[test]
fn a_failed_trials_text_files_are_redacted_and_the_others_kept_apart() {
    let repo = Repo::new(UNRULY);
    repo.rows([row("a", "write", &format!("key = {KEY}\n"))]);
    let run = once(&repo).env("OPENAI_API_KEY", KEY).run();
    assert_withheld(&repo, run.rejects(), &[KEY]);
    let kept = run.case("a")["evidence"]["candidate"]["folder"].as_str().unwrap();
    let (kept, private) = [kept, &kept.replace("trials", "private")]
        .map(|folder| format!("{}/{folder}", run.folder()))
        .into();
    assert_eq!(repo.read(&format!("{kept}/notes.txt")), "key = [redacted]\n");
    assert!(repo.has(&format!("{private}/dump.bin")) && !repo.has(&format!("{kept}/dump.bin")));
}

#[test]
fn wherever_a_secret_stands_no_twelve_characters_of_it_are_stored_or_shown() {
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..4 {
        let mut text = |alphabet: &str, lengths: std::ops::Range<usize>| -> String {
            let alphabet: Vec<_> = alphabet.chars().collect();
            (0..random.usize(lengths)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
        };
        let digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        let secrets = [
            text(digits, 12..20) + "7",
            text(&format!("{digits}-_"), 40..170),
            text(&format!("{digits}\"\\/<&'+="), 24..60),
        ];
        let acts = ["say", "say", "error", "failure", "panic", "print", "tool", "write"];
        let rows = (0..120).map(|id| {
            // Around the lengths at which reasons, answers and problems are clipped.
            let before = [0..70, 540..610, 1130..1210][id % 3].clone();
            let (before, after) = (text("ab \"\\\né猫", before), text("n\"} ", 0..9));
            row(id, acts[id % 8], &format!("{before}{}{after}", secrets[id / 3 % 3]))
        });
        let repo = Repo::new(UNRULY);
        repo.rows(rows.collect::<Vec<_>>());
        let with_secrets = ["OPENAI_API_KEY", "github_token", "DB_PASSWORD"].iter().zip(&secrets);
        let run = with_secrets.fold(once(&repo), |run, (name, value)| run.env(name, value));
        let run = run.arg("--show-output").run();
        assert_withheld(&repo, run.rejects(), &secrets.each_ref().map(String::as_str));
    }
}

#[test]
fn redaction_changes_no_score_of_a_rescoring() {
    let repo = Repo::new(UNRULY);
    for value in ["customer_id", "conversations", "right-tenant-42"] {
        let mut row = row(value, "say", &format!("Group by \"{value}\"."));
        row["expected"] = value.into();
        repo.rows([row]);
        let test = || once(&repo).env("PARTITION_KEY", value);
        test().run().reports("/candidate/score", 1.0);
        test().env("FORGE_RESCORE", "last").run().exits(0).reports("/candidate/score", 1.0);
    }
    once(&repo).env("FORGE_RESCORE", "last").run().is_invalid().says("PARTITION_KEY");
}

#[test]
fn git_in_a_trials_folder_does_not_reach_the_users_repository() {
    let repo = Repo::new(UNRULY);
    repo.rows([row("a", "reset", "")]).write("work.txt", "committed");
    for words in
        ["init -q", "add work.txt", "-c user.name=t -c user.email=t@localhost commit -qm a"]
    {
        Command::new("git", repo.root()).args(words).run().exits(0);
    }
    repo.write("work.txt", "uncommitted").write("tmp/.keep", "");
    for temp in [std::env::temp_dir(), repo.path("tmp")] {
        once(&repo).env("TMPDIR", temp).run().rejects();
        assert_eq!(repo.read("work.txt"), "uncommitted");
    }
}

#[test]
fn a_package_in_a_trials_folder_is_in_no_workspace() {
    let repo = Repo::new(UNRULY);
    let manifest = repo.read("Cargo.toml");
    once(repo.rows([row("a", "build", "")])).run().holds();
    assert_eq!(repo.read("Cargo.toml"), manifest);
}

#[test]
#[cfg(unix)]
fn a_link_in_place_of_a_trials_folder_is_not_followed() {
    let repo = Repo::new(UNRULY);
    repo.write("data/large.bin", "0".repeat(9 << 20));
    once(repo.rows([row("a", "link", repo.path("data").to_str().unwrap())])).run().rejects();
    assert!(repo.has("data/large.bin"));
}

#[test]
fn keys_are_found_inside_values_and_in_any_dotenv() {
    let secret = |number: usize| format!("{number}x").repeat(8);
    let variables = [
        ("AUTHORIZATION", "Bearer KEY"),
        ("openaiKey", "KEY"),
        ("ANTHROPIC_CUSTOM_HEADERS", "x-team: a\nx-api-key: KEY"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "team=a,Authorization=Bearer KEY"),
        ("OAI_CONFIG_LIST", r#"[{"model": "m", "api_key": "KEY"}]"#),
        ("STORAGE", "AccountName=a;AccountKey=KEY"),
        ("REMOTE", "https://KEY@localhost/a.git"),
        ("SLACK_WEBHOOK_URL", "https://localhost/services/T1/KEY"),
    ];
    let files = [
        (".env", "GREETING=it's me\nA_KEY=KEY"),
        (".env.local", "\u{feff}B_KEY=KEY\r\n"),
        (".env.test", "C_KEY=a$KEY"),
        (".envrc", "use flake\nexport D_KEY=\"-----\nKEY\n-----\""),
    ];
    let secrets: Vec<_> = (0..variables.len() + files.len()).map(secret).collect();
    let repo = Repo::new(UNRULY);
    repo.rows(secrets.iter().zip(0..).map(|(text, id)| row(id, "say", text)));
    for ((name, text), secret) in files.iter().zip(&secrets[variables.len()..]) {
        let (before, after) = text.rsplit_once("KEY").unwrap();
        repo.write(name, format!("{before}{secret}{after}"));
    }
    let run = variables.iter().zip(&secrets).fold(once(&repo), |run, ((name, value), secret)| {
        run.env(name, value.replace("KEY", secret))
    });
    let secrets: Vec<_> = secrets.iter().map(String::as_str).collect();
    assert_withheld(&repo, run.run().rejects(), &secrets);
}
