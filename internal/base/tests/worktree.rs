//! A worktree in the kinds of repository that users have.

use std::{fs, path::Path};

use forge_harness_base::{Repository, Worktree, mark_as_workspace};
use forge_harness_core::Git;
use tempfile::TempDir;

fn git(folder: &Path, words: &str) -> String {
    let settings = "-c user.name=T -c user.email=t@example.com -c commit.gpgsign=false \
                    -c protocol.file.allow=always";
    Git::at(folder).run(&format!("{settings} {words}"), &[]).unwrap()
}

/// Commits `text` as the file `a`, and returns the commit.
fn commit(folder: &Path, text: &str) -> String {
    fs::write(folder.join("a"), text).unwrap();
    git(folder, "add --all");
    git(folder, "commit --quiet --message commit");
    git(folder, "rev-parse HEAD")
}

fn check_out(checkout: &Path, commit: &str) -> Worktree {
    let Repository { top, git_dir } = Repository::around(checkout).unwrap();
    Worktree::check_out(&top, commit, &git_dir.join("home")).unwrap()
}

fn read(worktree: &Worktree, file: &str) -> String {
    fs::read_to_string(worktree.root.join(file)).unwrap()
}

#[test]
fn it_moves_in_place_and_mends_itself() {
    let temp = TempDir::new().unwrap();
    for (name, options) in [("files", ""), ("reftable", " --ref-format=reftable")] {
        // Git knows reftables from 2.45 on.
        if Git::at(temp.path()).run(&format!("init --quiet{options} {name}"), &[]).is_err() {
            continue;
        }
        let repo = &temp.path().join(name);
        fs::write(repo.join("same"), "").unwrap();
        let (first, second) = (commit(repo, "1"), commit(repo, "2"));
        let worktree = check_out(repo, &first);
        let time = || worktree.root.join("same").metadata().unwrap().modified().unwrap();
        let before = time();
        fs::write(worktree.root.join(".git/index.lock"), "").unwrap();
        assert_eq!((read(&check_out(repo, &second), "a"), time()), ("2".into(), before));

        fs::write(worktree.root.join(".git/index"), "half").unwrap();
        assert_eq!(read(&check_out(repo, &first), "a"), "1");
        assert_eq!(
            [git(&worktree.root, "rev-parse HEAD"), git(repo, "rev-parse HEAD")],
            [first, second]
        );
        assert_eq!(
            git(repo, "status --porcelain") + &git(&worktree.root, "status --porcelain"),
            ""
        );
        assert_eq!(git(repo, "worktree list").lines().count(), 1);
    }
}

#[test]
fn of_a_sparse_linked_worktree_it_has_all_files_and_the_commits_own_submodules() {
    let temp = TempDir::new().unwrap();
    let [inner, repo, linked] = ["inner", "repo", "linked"].map(|name| temp.path().join(name));
    git(temp.path(), "init --quiet inner");
    git(temp.path(), "init --quiet repo");
    commit(&inner, "old");
    git(&repo, "submodule add --quiet ../inner");
    let first = commit(&repo, "1");
    git(&repo, "worktree add --quiet ../linked");
    git(&linked, "submodule update --quiet --init");
    commit(&linked.join("inner"), "new");
    git(&linked, "sparse-checkout set --no-cone inner");

    let worktree = check_out(&linked, &first);
    worktree.check_out_submodules().unwrap();
    assert_eq!([read(&worktree, "a"), read(&worktree, "inner/a")], ["1", "old"]);
    assert_eq!(fs::read_to_string(linked.join("inner/a")).unwrap(), "new");
    assert_eq!(git(&linked.join("inner"), "status --porcelain"), "");
}

#[test]
fn it_has_a_submodule_that_the_change_removes_and_none_that_the_user_leaves_out() {
    let temp = TempDir::new().unwrap();
    let [inner, repo] = ["inner", "repo"].map(|name| temp.path().join(name));
    git(temp.path(), "init --quiet inner");
    git(temp.path(), "init --quiet repo");
    commit(&inner, "old");
    git(&repo, "submodule add --quiet ../inner");
    let first = commit(&repo, "1");
    let has_it = || {
        let worktree = check_out(&repo, &first);
        worktree.check_out_submodules().unwrap();
        worktree.root.join("inner/a").exists()
    };
    assert!(has_it());
    git(&repo, "submodule deinit --quiet inner");
    assert!(!has_it());
    git(&repo, "rm --quiet inner");
    assert!(has_it());
}

#[test]
fn a_package_is_marked_as_a_workspace_only_below_another() {
    let temp = TempDir::new().unwrap();
    let package = temp.path().join("package");
    fs::create_dir(&package).unwrap();
    fs::write(package.join("Cargo.toml"), "[package]").unwrap();
    for (above, is_marked) in [("[package]", false), ("[workspace]", true)] {
        fs::write(temp.path().join("Cargo.toml"), above).unwrap();
        mark_as_workspace(&package).unwrap();
        let manifest = fs::read_to_string(package.join("Cargo.toml")).unwrap();
        assert_eq!(manifest.contains("[workspace]"), is_marked);
    }
}
