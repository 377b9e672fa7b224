//! `forge-harness push` to the real server.

use forge_harness_tests::{LIVE, Repo};
use serde_json::json;

use super::each;
use crate::{
    cli, commit, git,
    team::serve::{Served, TOKEN},
};

#[test]
fn the_server_gets_every_run_once_with_its_commit_and_its_report() {
    let (repo, served) = (Repo::new(LIVE), Served::new());
    let id = commit(repo.cases("a b").write("forge.toml", "keep_runs = 1"), "First");
    git(&repo, "remote add origin git@example.invalid:acme/bot.git");
    repo.test("").run().holds();
    let rejected = repo.test("").candidate("b=wrong").run();
    let push = |token| {
        cli(repo.root(), "push")
            .env("FORGE_SERVER", served.url("/"))
            .env("FORGE_TOKEN", token)
            .run()
    };

    push("not-the-token").exits(2).says("refused the token").omits("not-the-token");
    assert_eq!(served.get("/api/runs")["items"], json!([]));
    push(TOKEN).exits(0).says("2 new, 0 updated, 0 there already").omits(TOKEN);
    push(TOKEN).exits(0).says("0 new, 0 updated, 2 there already");

    let runs = served.get("/api/runs")["items"].take();
    assert_eq!(each(&runs, "/verdict"), json!(["reject", "hold"]));
    assert_eq!(each(&runs, "/commit"), json!([id, id]));
    assert_eq!(runs[0]["suite"]["repo"], "example.invalid/acme/bot");
    assert_eq!(
        &served.get(&format!("/api/runs/{}/report.json", runs[0]["key"])),
        rejected.report()
    );
}
