//! The comment, the artifact and the log.

use std::fs;

use forge_harness_team::upload::UploadBody;
use forge_harness_tests::{Repo, checkout};
use pulldown_cmark::{Event as Markup, Parser, Tag, TagEnd};
use serde_json::json;

use super::{
    Event, Hosted,
    runner::{Action, Ended},
};
use crate::push::{NEW, Scripted};

impl Ended {
    /// The lines of the log that the runner would obey, but for those that stop and restart it.
    pub fn commands(&self) -> Vec<&str> {
        let (mut commands, mut until) = (Vec::new(), None);
        for line in self.log.lines() {
            match (&until, line.strip_prefix("::stop-commands::")) {
                (Some(end), _) if line == end => until = None,
                (Some(_), _) => {}
                (None, Some(token)) => until = Some(format!("::{token}::")),
                _ if line.trim_start().starts_with("::") || line.contains("##[") => {
                    commands.push(line)
                }
                _ => {}
            }
        }
        assert_eq!(until, None);
        commands
    }
}

#[test]
fn one_comment_is_updated_in_place() {
    let mut hosted = Hosted::recorded("a b");
    let lookalike = "<!-- forge-harness: forge-harness -->\nAll is well.";
    (0..120).for_each(|_| hosted.api.say(lookalike));
    let first = hosted.candidate("b=mistaken").pull_request();
    assert!(first.is("reject").log.contains("installing"));
    let comment = hosted.api.comment();
    assert!(comment.ends_with(&first.summary) && comment.contains("mistaken"), "{comment}");
    assert!(comment.contains("(http://127.0.0.1/artifacts/1)") && !comment.contains("IMPORTANT"));
    let artifact = hosted.storage.path("artifacts/forge-harness/stored-suite.stored");
    assert!(artifact.join("report.html").is_file());
    let annotation = first.commands()[1];
    assert!(annotation.starts_with("::error file=tests/cases.jsonl,line=2,"), "{}", first.log);

    hosted.repo.write("agent.py", "fixed");
    assert!(!hosted.candidate("").pull_request().is("hold").log.contains("installing"));
    assert!(hosted.api.comment().contains("HOLD"));
    assert_eq!(hosted.api.comments("User"), [lookalike; 120]);
}

#[test]
fn the_copy_that_init_makes_installs_the_command_from_its_source() {
    let (mut hosted, project) = (Hosted::recorded("a"), Repo::empty());
    crate::cli(project.root(), "init --path").arg(checkout()).run().exits(0);
    let copy = ".github/actions/forge-harness";
    let original = fs::read_to_string(checkout().join("action.yml")).unwrap();
    assert_eq!(project.read(&format!("{copy}/action.yml")), original, "copy it to templates/");
    hosted.set("GITHUB_ACTION_PATH", project.path(copy).to_str().unwrap());
    assert!(hosted.pull_request().is("hold").log.contains("installing"));
}

#[test]
fn a_token_that_may_not_comment_changes_no_verdict() {
    let mut hosted = Hosted::recorded("a b");
    let ended = hosted.job(Event::Fork, &[]);
    ended.is("hold").shows("HOLD");
    assert!(ended.log.contains("no comment was left: GitHub answered 403"));
    hosted.job(Event::PullRequest, &[("comment", "false")]).is("hold");
    assert!(hosted.api.comments("Bot").is_empty());
}

#[test]
fn a_failed_upload_changes_no_verdict() {
    let mut hosted = Hosted::recorded("a b");
    hosted.storage.is_full = true;
    hosted.pull_request().is("hold").shows("HOLD");
    assert!(!hosted.api.comment().contains("Download"));
    hosted.candidate("b=no").job(Event::PullRequest, &[("reuse", "false")]).is("reject");
    assert!(hosted.api.comment().contains("REJECT"));
}

#[test]
fn untrusted_text_reaches_no_shell_command_or_markup() {
    for script in Action::read().runs.steps.iter().filter_map(|step| step.run.as_ref()) {
        assert!(!script.contains("${{"), "{script}");
    }
    let hostile = "@everyone <img> $(touch hacked) ##[error]x\n::error::forged\u{1b}[2J";
    let mut hosted = Hosted::recorded("a");
    let one_line = hostile.replace(['\n', '\u{1b}'], " ");
    let row = |n| json!({"id": format!("{n} {one_line}"), "input": hostile, "expected": "right"});
    let accept = format!("[[accept]]\ndown_to = 0\nbaseline = 'x'\nreason = {}", json!(hostile));
    hosted.repo.rows((0..150).map(row)).write("forge.toml", accept);
    let ended = hosted
        .candidate("*=echo")
        .job(Event::PullRequest, &[("key", hostile), ("ignore", "$(touch hacked)")]);
    let commands = ended.is("reject").commands();
    assert_eq!(commands.len(), 10, "{commands:#?}");
    let is_annotation = |it: &&str| it.starts_with("::error file=") && !it.contains("##[");
    assert!(commands.iter().all(is_annotation), "{commands:#?}");
    let comment = hosted.api.comment();
    let mut is_fenced = false;
    for event in Parser::new(&comment) {
        match event {
            Markup::Start(Tag::CodeBlock(_)) | Markup::End(TagEnd::CodeBlock) => is_fenced ^= true,
            Markup::Text(text) | Markup::Html(text) | Markup::InlineHtml(text) if !is_fenced => {
                assert!(!text.contains("@everyone") && !text.contains("<img>"), "{text}");
            }
            _ => {}
        }
    }
    let unknown = hosted.job(Event::PullRequest, &[("suites", hostile)]);
    assert_eq!(unknown.is("invalid").commands().len(), 1, "{}", unknown.log);
    assert!(!hosted.repo.has("hacked") && !comment.contains('\u{1b}'));
}

#[test]
fn a_scheduled_run_fails_on_drift_and_else_refreshes_the_snapshot() {
    let mut hosted = Hosted::recorded("a b");
    let (path, record) = (hosted.repo.snapshot(), [("record", "true")]);
    let before = hosted.repo.read(&path);
    hosted.job(Event::Push, &[]).is("hold");
    hosted.candidate("b=no").job(Event::Push, &record).is("reject");
    assert_eq!(hosted.repo.read(&path), before);

    hosted.repo.cases("a b c");
    hosted.merge();
    hosted.candidate("").job(Event::Push, &record).is("hold");
    assert!(hosted.repo.read(&path).contains("quiz::asks::c"));
}

#[test]
fn runs_are_pushed_and_a_server_that_refuses_changes_no_verdict() {
    let server = Scripted::start(&[NEW, "401 No\r\n\r\n"]);
    let mut hosted = Hosted::recorded("a b");
    let inputs = |token| [("server", &*server.url), ("server-token", token), ("reuse", "false")];
    hosted.candidate("a=wrong").job(Event::PullRequest, &inputs("secret")).is("reject");
    let [upload] = server.uploads().try_into().unwrap();
    assert!(
        matches!(upload.content, UploadBody::Run(run) if run.page.report.regressions.len() == 1)
    );

    let refused = hosted.candidate("").job(Event::PullRequest, &inputs("wrong"));
    assert!(refused.is("hold").log.contains("::warning::The runs were not all pushed"));
    hosted.job(Event::PullRequest, &inputs("")).is("hold");
    assert_eq!(server.uploads().len(), 1);
}
