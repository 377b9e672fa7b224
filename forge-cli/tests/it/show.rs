use forge_harness_tests::{LIVE, Repo};

use crate::cli;

#[test]
fn show_prints_both_agents_trials_of_one_case() {
    let repo = Repo::new(LIVE);
    repo.cases("a ab abc").test("").candidate("ab=wrong").run().rejects();

    let shown = cli(repo.root(), "show ab").run();
    shown.exits(0).says("case quiz::asks::ab\n").omits("abc");
    shown.says("baseline, trial 1: pass").says("candidate, trial 2: fail");
    shown.says("user | ab").says("agent | wrong").says("FAILED | equals(\"right\")");

    cli(repo.root(), "show asks").run().exits(2).says("`asks` fits 3 cases");
    cli(repo.root(), "show y").run().exits(2).says("no case has `y`");
    cli(repo.root(), "show ab").closed_stdout().run().exits(0);
}
