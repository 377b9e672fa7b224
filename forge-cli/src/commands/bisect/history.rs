//! The lines of revisions to search. In each, a revision is a parent of the next.

use std::{collections::HashMap, path::Path, slice};

use anyhow::{Context, Result, ensure};
use forge_harness_base::Repository;
use forge_harness_core::Git;
use serde::Serialize;

use crate::driver::SuiteTarget;

/// A commit, or the user's uncommitted edits.
#[derive(Clone, PartialEq, Serialize)]
pub struct Revision {
    /// `None` for the edits.
    pub commit: Option<String>,
    pub subject: String,
    #[serde(skip)]
    parents: Vec<String>,
    /// Whether it is what the user's files hold, and so is built already.
    #[serde(skip)]
    pub is_checked_out: bool,
}

impl Revision {
    pub fn short(&self) -> String {
        self.commit.as_ref().map_or("your files".into(), |commit| format!("{commit:.7}"))
    }
}

pub struct History {
    repository: Repository,
    git: Git,
    head: String,
    has_edits: bool,
}

impl History {
    pub fn open(suite: &SuiteTarget) -> Result<Self> {
        let repository = Repository::around(&suite.root);
        let repository = repository.context("the suite is in no git repository with commits")?;
        let head = repository.revision("HEAD")?.commit;
        let has_edits = repository.differs_from(&head, slice::from_ref(&suite.users_target_dir))?;
        Ok(Self { git: Git::at(&repository.top), repository, head, has_edits })
    }

    pub fn is_shallow(&self) -> bool {
        self.git.run("rev-parse --is-shallow-repository", &[]).is_ok_and(|it| it == "true")
    }

    /// From `good`, or else the first commit, to `bad`, or else the user's files.
    pub fn line(&self, good: Option<&str>, bad: Option<&str>) -> Result<Vec<Revision>> {
        let commit = |name| self.repository.revision(name).map(|it| it.commit);
        let last = commit(bad.unwrap_or("HEAD"))?;
        let mut line = match good {
            Some(good) => self.between(&commit(good)?, &last)?.with_context(|| {
                format!("`{good}` is no ancestor of `{}`", bad.unwrap_or("HEAD"))
            })?,
            None => self.log(&["--first-parent", "--reverse", &last])?,
        };
        if self.has_edits && bad.is_none() {
            let subject = "uncommitted edits".into();
            line.push(Revision { commit: None, subject, parents: vec![], is_checked_out: true });
        }
        let advice =
            if self.is_shallow() { "; this clone is shallow, so fetch its history" } else { "" };
        ensure!(
            line.len() > 1,
            "there is only one revision, and nothing to compare it with{advice}"
        );
        Ok(line)
    }

    /// A line from `good` to `bad`, by first parents where it can. `None` if there is none.
    fn between(&self, good: &str, bad: &str) -> Result<Option<Vec<Revision>>> {
        let mut on_a_path = self.log(&["--ancestry-path", &format!("{good}..{bad}")])?;
        on_a_path.extend(self.log(&["--max-count=1", good])?);
        let by_id = on_a_path.into_iter().filter_map(|it| Some((it.commit.clone()?, it)));
        let mut left: HashMap<_, _> = by_id.collect();
        let (mut line, mut next) = (Vec::new(), left.remove(bad));
        while let Some(revision) = next {
            next = revision.parents.iter().find_map(|parent| left.remove(parent));
            line.push(revision);
        }
        line.reverse();
        Ok((!line.is_empty()).then_some(line))
    }

    /// Each branch that `merge` brings into its parent `before`, from where it left that parent.
    pub fn merged_branches(
        &self,
        before: &Revision,
        merge: &Revision,
    ) -> Result<Vec<Vec<Revision>>> {
        let Some(before) = &before.commit else { return Ok(Vec::new()) };
        let mut branches = Vec::new();
        for tip in merge.parents.iter().filter(|parent| *parent != before) {
            // Unrelated histories have no such commit.
            if let Ok(fork) = self.git.run("merge-base", &[before, tip]) {
                branches.extend(self.between(&fork, tip)?.filter(|line| line.len() > 1));
            }
        }
        Ok(branches)
    }

    /// Where in `line` the case's line in the snapshot was last written.
    pub fn last_recorded(&self, line: &[Revision], snapshot: &Path, case: &str) -> Option<usize> {
        let newest = line.iter().rev().find_map(|revision| revision.commit.as_ref())?;
        let escape =
            |c: char| if r"\.[(){*+?|^$".contains(c) { format!("\\{c}") } else { c.into() };
        let pattern = format!("-G^{} \\|", String::from_iter(case.chars().map(escape)));
        let words =
            "--literal-pathspecs log -1 -m -s --first-parent --no-show-signature --format=%H";
        let path = self.repository.relative(snapshot)?;
        let commit = self.git.run(words, &[&pattern, newest, &"--", &path]).ok()?;
        line.iter().position(|revision| revision.commit.as_ref() == Some(&commit))
    }

    fn log(&self, arguments: &[&str]) -> Result<Vec<Revision>> {
        let mut log = self.git.command("log -z --no-show-signature --format=%H%n%P%n%s");
        let listed = forge_harness_core::git::text(log.args(arguments).arg("--"))?;
        let revision = |entry: &str| {
            let (commit, rest) = entry.split_once('\n')?;
            let (parents, subject) = rest.split_once('\n')?;
            Some(Revision {
                commit: Some(commit.into()),
                subject: subject.into(),
                parents: parents.split_whitespace().map(Into::into).collect(),
                is_checked_out: commit == self.head && !self.has_edits,
            })
        };
        Ok(listed.split_terminator('\0').filter_map(revision).collect())
    }
}
