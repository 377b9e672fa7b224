//! What crosses from today's task to the base's process, and back.

use forge_harness::agent::mock::Mock;
use serde_json::json;

use super::{HOME, Project};
use crate::outside::assert_process_ends;

#[test]
fn the_base_has_its_own_build_and_set_up_and_the_trials_tools_files_and_history() {
    let project = Project::new("trial", "everything build");
    project.branch().write("greeting.txt", "goodbye");
    let run = project.run();
    run.rejects().reports("/regressions", ["asks::everything"]);
    let trial = &project.base_trials(&run, "everything")[0];
    assert_eq!(trial["outcome"], "pass", "{trial:#}");
    assert!(trial["transcript"].to_string().contains(r#""name":"add""#), "{trial:#}");

    let answer = format!("{} base-of-trial", project.path(HOME).join("target/tmp").display());
    assert!(project.base_trials(&run, "build")[0].to_string().contains(&answer), "{run}");
}

#[test]
fn what_goes_wrong_in_the_base_keeps_its_blame() {
    let project = Project::new("blame", "waits fails panics hangs blocks errs outage works");
    project.write("outage.txt", "status 503");
    let rules = "waits=after:works fails=failure panics=panic hangs=hang blocks=block errs=error";
    project.script(&format!("{rules} outage=error:outage.txt,right")).branch().script("");
    let run = project.test().env("FORGE_RERUNS", "off").env("FORGE_TIMEOUT", "2s").run();
    let trial = |case| project.base_trials(&run, case).remove(0);
    let failures = [
        ("fails", "agent_failure"),
        ("panics", "panic"),
        ("hangs", "deadline"),
        ("blocks", "deadline"),
    ];
    for (case, category) in failures {
        assert_eq!(trial(case)["stop"]["failed"]["category"], category, "{run}");
    }
    assert_eq!(trial("errs")["stop"]["error"]["why"], "the service is down");
    assert_eq!(trial("waits")["outcome"], "pass", "its trials run at once");
    let outage = trial("outage");
    assert_eq!(
        json!([outage["outcome"], outage["retries"], outage["own_error"]]),
        json!(["pass", 1, null])
    );

    project.script("works=exit").commit().script("");
    project.test().env("FORGE_AGAINST", "HEAD").run().is_invalid().says("its process ended");
}

#[test]
fn the_bases_model_calls_are_recorded_budgeted_and_cached() {
    let (project, model) = (Project::new("calls", "model1 model2 model3"), Mock::with(|_| "right"));
    project.branch().write("AGENT.md", "Make other requests.");
    let test = || project.test().env("SCRIPT_URL", model.url()).env("FORGE_RERUNS", "off");
    test()
        .env("FORGE_CACHE", "off")
        .env("FORGE_BUDGET_CALLS", "4")
        .run()
        .is_invalid()
        .says("4 calls");
    assert!(model.requests().len() <= 4);

    let run = test().run();
    run.holds().reports("/spend/calls", 6);
    assert_eq!(project.base_trials(&run, "model1")[0]["transcript"]["calls"][0]["model"], "m");
    test().run().holds().reports("/spend/calls", 3).reports("/spend/cached_calls", 3);
}

#[test]
fn no_process_of_the_bases_outlives_the_run() {
    let project = Project::new("processes", "command");
    let id = project.path(".git/id");
    let hang = format!("sleep 600 & echo $! $PPID > {0}.new; mv {0}.new {0}; wait", id.display());
    project.write("agent.sh", hang);
    project.branch().write("agent.sh", "echo right");
    for signal in ["INT", "KILL"] {
        project.test().spawn().until(|| id.exists()).signal(signal).wait();
        project.read(".git/id").split_whitespace().for_each(assert_process_ends);
        std::fs::remove_file(&id).unwrap();
    }
}
