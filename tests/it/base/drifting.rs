//! Telling a change from what the provider did.

use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;

use super::{
    Git,
    desk::{BROKEN_PARSING, Day, Desk, PARSING, RATES, reached},
};

#[test]
fn drift_is_a_warning_on_a_change_and_hides_no_break() {
    let desk = Desk::new("drift", &RATES);
    desk.record_and_branch().write("prompt.txt", "Be short.");
    desk.set_day(Day { lost: 0..2, ..Day::default() });
    let run = desk.judge().run();
    run.holds().says("note:    drift: ").reports("/drifted", ["asks::c0", "asks::c1"]);
    desk.test().run().rejects().says("the base fell below the snapshot too");

    desk.write("prompt.txt", "Be short, and forget 6.");
    let run = desk.judge().run();
    run.rejects().reports("/regressions", ["asks::c6"]).says("+ Be short, and forget 6.");
}

#[test]
fn a_model_that_changed_behind_its_name_fails_a_plain_run_which_names_it() {
    let desk = Desk::new("swapped", &RATES);
    desk.record_and_branch().git("checkout --quiet main");
    assert!(desk.read(&desk.snapshot()).contains("\nmodel small\n"));
    desk.set_day(Day { lost: 0..2, name: Some("small-2"), ..Day::default() });
    let run = desk.test().run();
    run.rejects().says("the model has changed and the code has not");
    run.reports("/drifted", ["asks::c0", "asks::c1"])
        .says("baseline:  right")
        .says("candidate: wrong");
    run.says("recorded with small, and this run was answered by small, small-2");

    desk.set_day(Day::default()).write("prompt.txt", "Be brief, forget 1.").commit();
    desk.test().run().rejects().omits("drift").says("request 1 differs in messages[0].content");
}

#[test]
fn what_breaks_both_sides_outside_the_model_is_no_drift() {
    let (desk, environment) = (Desk::new("shared", &RATES), TempDir::new().unwrap());
    let install = |code| fs::write(environment.path().join("parsing.py"), code).unwrap();
    install(PARSING);
    desk.git("rm --quiet parsing.py");
    desk.commit()
        .test()
        .env("PYTHONPATH", environment.path())
        .env("INSTA_UPDATE", "always")
        .run()
        .exits(0);
    desk.commit().git("checkout --quiet -b change");
    let judge = || desk.judge().env("PYTHONPATH", environment.path());

    install(BROKEN_PARSING);
    desk.write("requirements.txt", "parsing==2");
    judge().run().rejects().says("the base fell below the snapshot too").omits("drift");

    install(PARSING);
    desk.set_day(Day { lost: 0..2, ..Day::default() });
    judge().env("MODEL", "tiny").run().rejects().says("differs in model").omits("drift");
}

/// The figures in `docs/recordings.md`, which says how to run this.
#[test]
#[ignore = "takes an hour"]
fn figures_for_two_hundred_cases() {
    let runs = env::var("RUNS").map_or(200, |runs| runs.parse().unwrap());
    // About as many solid, flaky and failing cases as real agents have, with tools among each.
    let kinds = [1.0, 0.9, 1.0, 0.0, 1.0, 0.95, 0.65, 1.0, 0.35, 0.1, 1.0];
    let rate = |case: usize| if case < 4 { 1.0 } else { kinds[case % kinds.len()] };
    let mut desk = Desk::new("figures", &Vec::from_iter((0..200).map(rate)));
    let settings = r"mask = ['127\.0\.0\.1:\d+']";
    desk.write("forge.toml", settings).commit().record_and_branch();

    let (prompt, breaking) =
        (("prompt.txt", "brief", "short"), ("prompt.txt", "brief.", "short, forget 0."));
    let (weather, broken) = (
        ("tools.py", "sunny", "fair"),
        ("tools.py", r#""{item}: sunny""#, r#""broken" if item == "3" else f"{item}: fair""#),
    );
    let [same, five, ten] = [0.0, 0.05, 0.1].map(|wrong| Day { wrong, ..Day::default() });
    let spell = Day { bad_spell: 0..40, ..Day::default() };
    let few = runs.min(20);
    let rows = [
        ("a refactoring", ("tools.py", "def stock", "\ndef stock"), &same, true, few),
        ("a tool's output", weather, &same, true, few),
        ("a tool's output, live", weather, &same, false, few),
        ("the same, and it breaks a case", broken, &same, true, few),
        ("the same, live", broken, &same, false, few),
        ("parsing broken on 3 cases", ("parsing.py", PARSING, BROKEN_PARSING), &same, true, few),
        ("a prompt edit", prompt, &same, true, few),
        ("a prompt edit, live", prompt, &same, false, few),
        ("a break", breaking, &same, true, few),
        ("a break, 5% worse", breaking, &five, true, few),
        ("a break, 10% worse", breaking, &ten, true, few),
        ("a break, bad spell", breaking, &spell, true, few),
        ("a prompt edit, 10% worse, live", prompt, &ten, false, few),
        ("a prompt edit, 5% worse", prompt, &five, true, runs),
        ("a prompt edit, 10% worse", prompt, &ten, true, runs),
        ("a prompt edit, bad spell", prompt, &spell, true, runs),
    ];
    let mut seeds = 2..;
    for (name, (file, old, new), day, judges, runs) in rows {
        desk.revert().edit(file, old, new);
        let (mut rejected, mut calls, mut cases) = (0, 0, 0);
        for (run, seed) in (0..runs).zip(&mut seeds) {
            desk.restart_model(seed);
            // Every other bad spell comes at the start, and the rest later.
            let start = if run % 2 == 0 { 0 } else { run * 53 % 800 };
            let bad_spell = day.bad_spell.start + start..day.bad_spell.end + start;
            desk.set_day(Day { bad_spell, ..day.clone() });
            let (run, made) = desk.count(if judges { desk.judge() } else { desk.test() });
            assert_ne!(run.report()["verdict"], json!("invalid"), "{run}");
            rejected += usize::from(run.report()["verdict"] == "reject");
            (calls, cases) = (calls + made, cases + reached(&run).len());
            fs::remove_dir_all(desk.path(".forge/cache")).ok();
        }
        println!(
            "| {name} | {rejected} of {runs} rejected | {} cases reached | {} calls |",
            cases / runs,
            calls / runs
        );
    }
}
