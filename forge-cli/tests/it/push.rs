//! `forge-harness push`, against a scripted server. `team::serve::api` has it against the real one.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc::{self, Receiver},
    thread,
};

use flate2::{Compression, write::GzEncoder};
use forge_harness_team::upload::{MAX_BYTES, MAX_UNPACKED_BYTES, Upload, UploadBody, UploadError};
use forge_harness_tests::{Command, LIVE, Repo};

use crate::{cli, commit, git};

const TOKEN: &str = "canary-41ab-canary-41ab";
pub const NEW: &str = "200 OK\r\n\r\n{\"status\":\"new\",\"key\":1}";
const BUSY: &str = "503 Busy\r\nretry-after: 0\r\n\r\n";

/// Gives its answers in turn, and then the last one again. An empty one hangs up.
pub struct Scripted {
    pub url: String,
    bodies: Receiver<Vec<u8>>,
}

impl Scripted {
    pub fn start(answers: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answers: Vec<_> = answers.iter().map(ToString::to_string).collect();
        let (sender, bodies) = mpsc::channel();
        thread::spawn(move || {
            for (number, stream) in listener.incoming().enumerate() {
                let mut reader = BufReader::new(stream.unwrap());
                let lines = (&mut reader).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
                let mut body = vec![0; length.unwrap().parse().unwrap()];
                reader.read_exact(&mut body).unwrap();
                sender.send(body).unwrap();
                let answer = &answers[number.min(answers.len() - 1)];
                if let Some((status, rest)) = answer.split_once("\r\n") {
                    let answer = format!("HTTP/1.1 {status}\r\nconnection: close\r\n{rest}");
                    reader.get_mut().write_all(answer.as_bytes()).unwrap();
                }
            }
        });
        Self { url, bodies }
    }

    /// What it has been sent since it was last asked.
    pub fn uploads(&self) -> Vec<Upload> {
        self.bodies.try_iter().map(|body| Upload::unpack(&body).unwrap()).collect()
    }

    fn push(&self, repo: &Repo, words: &str) -> Command {
        cli(repo.root(), "push --server").arg(&self.url).args(words).env("FORGE_TOKEN", TOKEN)
    }
}

fn with_runs(count: usize) -> (Repo, Vec<String>) {
    let repo = Repo::new(LIVE);
    commit(repo.cases("a b"), "First");
    let folders = (0..count).map(|_| repo.test("").run().holds().folder()).collect();
    (repo, folders)
}

#[test]
fn it_tries_again_after_a_lost_connection_and_a_busy_server() {
    let ((repo, folders), server) = (with_runs(1), Scripted::start(&["", BUSY, NEW]));
    git(&repo, "remote add origin https://me:canary@example.invalid/acme/bot.git");
    let run = server.push(&repo, "").run();
    run.exits(0).says("pushed example.invalid/acme/bot to").says("1 new").omits("canary");
    let [.., last] = <[Upload; 3]>::try_from(server.uploads()).unwrap();
    let UploadBody::Run(run) = last.content else { panic!("{last:?}") };
    let journal = repo.read(&format!("{}/journal.jsonl", folders[0]));
    assert_eq!(run.page.records().count(), journal.lines().count() - 1);
    assert_eq!(run.subject.as_deref(), Some("First"));
}

#[test]
fn what_no_run_could_get_past_ends_it_and_never_shows_the_token() {
    let (repo, _) = with_runs(2);
    let refused = format!("401 No\r\n\r\n{{\"error\":\"not {TOKEN}\\u001b[2J\"}}");
    for (answer, says, requests) in [
        (&*refused, "refused the token in FORGE_TOKEN: 401 Unauthorized (not ***\\u{1b}[2J)", 1),
        ("200 OK\r\n\r\n<html>Log in</html>", "does not answer as `forge-harness serve` does", 1),
        ("307 Moved\r\nlocation: /elsewhere\r\n\r\n", "redirects", 1),
        ("404 No\r\n\r\n", "is it `forge-harness serve`?", 1),
        (BUSY, "in 5 attempts: it answered 503", 5),
    ] {
        let server = Scripted::start(&[answer]);
        server.push(&repo, "").run().exits(2).says(says).omits(TOKEN);
        assert_eq!(server.uploads().len(), requests, "{answer}");
    }
    let server = Scripted::start(&[NEW]);
    server.push(&repo, "").env("FORGE_TOKEN", "").run().exits(2).says("set FORGE_TOKEN");
    assert!(server.uploads().is_empty());
}

#[test]
fn a_run_that_is_damaged_or_refused_holds_up_no_other() {
    let (repo, folders) = with_runs(3);
    repo.write(&format!("{}/report.json", folders[0]), "{");
    let server = Scripted::start(&["413 Large\r\n\r\n{\"error\":\"too much\"}", NEW]);
    let run = server.push(&repo, "").run();
    run.exits(2).says(&format!("{}: can't read its report.json", folders[0]));
    run.says("(too much)").says("1 new").says("2 of 3 could not be pushed");
}

#[test]
fn runs_are_named_by_id_by_last_and_by_a_folder_that_holds_them() {
    let ((repo, folders), server) = (with_runs(2), Scripted::start(&[NEW]));
    let id = |number: usize| folders[number].rsplit('/').next().unwrap();
    let pushed = |words: &str| -> Vec<_> {
        server.push(&repo, words).run().exits(0);
        let id = |upload: Upload| match upload.content {
            UploadBody::Run(run) => run.page.report.run.unwrap(),
            UploadBody::Loop(improve) => improve.history.id,
        };
        server.uploads().into_iter().map(id).collect()
    };
    assert_eq!(pushed(&format!("last {}", id(0))), [id(1), id(0)]);
    assert_eq!(pushed(&format!("{}/report.json", folders[0])), [id(0)]);
    cli(repo.root(), "compare -o compared.json").arg(id(0)).run().exits(0);
    server.push(&repo, "compared.json").run().exits(2).says("it is a comparison");

    fs::rename(repo.path(".forge"), repo.path("artifact")).unwrap();
    assert_eq!(pushed("artifact"), [id(0), id(1)]);
    server.push(&repo, "").run().exits(0).says("nothing to push");
    server.push(&repo, "tests").run().exits(2).says("tests holds no run");
}

#[test]
fn an_upload_that_is_too_large_too_new_or_malformed_is_refused() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let refusal = |body: &[u8]| Upload::unpack(body).unwrap_err();
    assert!(matches!(refusal(&vec![0; MAX_BYTES + 1]), UploadError::TooLarge));
    // A thousand times its size once it is unpacked.
    let bomb = gzip(&[b' '; 1 << 20]).repeat(8 * (MAX_UNPACKED_BYTES >> 20));
    assert!(bomb.len() < MAX_BYTES && matches!(refusal(&bomb), UploadError::TooLarge));
    assert!(matches!(refusal(&gzip(br#"{"format":2,"repo":7}"#)), UploadError::Newer(2)));
    assert!(refusal(b"{}").to_string().starts_with("it is no gzip"));
    assert!(refusal(&gzip(br#"{"format":1}"#)).to_string().starts_with("missing field `repo`"));
}
