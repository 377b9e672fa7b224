use forge_harness_tests::{Command, Repo, checkout};

use super::runner::Action;
use crate::cli;

#[test]
#[ignore = "needs actionlint and shellcheck"]
fn the_workflows_and_the_actions_scripts_are_clean() {
    Command::new("actionlint", checkout()).run().exits(0);
    let repo = Repo::empty();
    Command::new("git", repo.root()).args("init --quiet").run().exits(0);
    repo.write("python/requirements.txt", "").write("node/package.json", "{}");
    for (folder, words) in
        [("", ""), ("python", "--name large --shards 8"), ("node", "--name node")]
    {
        cli(&repo.path(folder), "init --path").arg(checkout()).args(words).run().exits(0);
    }
    Command::new("actionlint", repo.root())
        .arg("-verbose")
        .run()
        .exits(0)
        .says("0 errors in 6 files");
    // This shows that actionlint checks the action's inputs.
    repo.edit(".github/workflows/large.yml", "merge: true", "join: true");
    Command::new("actionlint", repo.root()).run().exits(1).says("\"join\" is not defined");

    for script in Action::read().runs.steps.into_iter().filter_map(|step| step.run) {
        repo.write("step.sh", format!("#!/bin/bash\nset -e\n{script}"));
        Command::new("shellcheck", repo.root()).arg("step.sh").run().exits(0);
    }
}
