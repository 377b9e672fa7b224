use std::{fs, path::Path, process::Command};

use forge_harness_agent::{LlmAgent, Spec, Turn, mock::Mock};

use crate::trial;

/// Makes `folder` a repository, with what it holds on `main`.
pub fn commit_all(folder: &Path) {
    for command in [
        "init -q -b main",
        "add .",
        "-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm spec",
    ] {
        let status = Command::new("git").current_dir(folder).args(command.split(' ')).status();
        assert!(status.unwrap().success());
    }
}

#[test]
fn a_replacement_takes_the_place_of_its_file_but_not_of_another_or_a_git_ref() {
    let repo = tempfile::tempdir().unwrap();
    let [path, other, proposal] =
        ["AGENT.md", "OLD.md", "proposal.md"].map(|name| repo.path().join(name));
    fs::write(&path, "\u{feff}committed").unwrap();
    commit_all(repo.path());
    for (file, text) in [(&path, "edited"), (&other, "old"), (&proposal, "proposed")] {
        fs::write(file, text).unwrap();
    }

    let mock = Mock::with(|request| request.system());
    let system = |agent: LlmAgent, turn: &Turn| agent.ask_blocking(turn).unwrap().text;
    let all = |turn: &Turn| {
        [
            mock.agent().spec(&path),
            mock.agent().spec(&other),
            mock.agent().spec_at(&path, "main"),
            mock.agent().system("own"),
            mock.agent(),
        ]
        .map(|agent| system(agent, turn))
    };
    let mut turn = Turn::new("?");
    assert_eq!(all(&turn), ["edited", "old", "committed", "own", ""]);

    let replacement = Spec::read(&proposal).unwrap().replacing(&path);
    let scope = trial().with_spec(Some(replacement.clone()));
    assert_eq!(scope.enter_blocking(|| all(&turn)), ["proposed", "old", "committed", "own", ""]);
    turn.spec = Some(replacement);
    assert_eq!(all(&turn), ["proposed", "old", "committed", "own", "proposed"]);

    let error = Spec::text_at(&path, "nowhere").unwrap_err().to_string();
    assert!(error.contains("AGENT.md at `nowhere`"), "{error}");
}

#[test]
fn a_relative_path_starts_at_the_package_folder() {
    assert!(Spec::open("Cargo.toml").unwrap().text().contains("forge-harness-agent"));
    let error = Spec::open("MISSING.md").unwrap_err().to_string();
    assert!(error.contains(env!("CARGO_MANIFEST_DIR")), "{error}");
}

#[test]
fn a_spec_checked_out_with_crlf_makes_the_same_requests() {
    let repo = tempfile::tempdir().unwrap();
    let [unix, windows] = ["lf.md", "crlf.md"].map(|name| repo.path().join(name));
    fs::write(&unix, "Be\nbrief.\n").unwrap();
    fs::write(&windows, "Be\r\nbrief.\r\n").unwrap();
    commit_all(repo.path());

    let mock = Mock::with(|request| request.body().to_owned());
    let sent = |agent: LlmAgent| agent.ask_blocking("?").unwrap().text;
    assert_eq!(sent(mock.agent().spec(&windows)), sent(mock.agent().spec(&unix)));
    assert_eq!(sent(mock.agent().spec_at(&windows, "main")), sent(mock.agent().spec(&unix)));
}
