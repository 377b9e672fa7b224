use forge_harness_tests::{LIVE, Repo};
use serde_json::Value;

use crate::cli;

#[test]
fn compare_holds_two_candidates_against_each_other_on_shared_cases() {
    let repo = Repo::new(LIVE);
    let before = repo.cases("same lost won also gone").test("").candidate("won=no").run().folder();
    repo.cases("same lost won also").test("").candidate("lost=worse also=worse").run();

    let text = cli(repo.root(), "compare").arg(&before).run();
    text.exits(0).says("COMPARED 2 lower and 1 higher, of 4 cases").omits("HOLD");
    text.says("baseline: right\n candidate: worse").says("improved, not proven: quiz::asks::won");
    text.says("has them: 1").says("datasets differ");

    let json = cli(repo.root(), "compare -f json").arg(&before).run().stdout;
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!([&json["baseline"]["score"], &json["candidate"]["score"]], [0.75, 0.5]);
    assert_eq!([&json["difference"]["low"], &json["difference"]["high"]], [-1.0, 1.0]);

    cli(repo.root(), "compare -f junit").arg(&before).run().exits(2).says("has no verdict");
    repo.cases("other").test("").run();
    cli(repo.root(), "compare").arg(&before).run().exits(2).says("share no case");
}

#[test]
fn the_interval_of_a_handful_of_cases_is_students() {
    let repo = Repo::new(LIVE);
    let before = repo.cases("a b c d e f").test("").run().folder();
    repo.test("").candidate("a=wrong b=wrong c=wrong").run();
    let json = cli(repo.root(), "compare -f json").arg(&before).run().stdout;
    let high =
        serde_json::from_str::<Value>(&json).unwrap()["difference"]["high"].as_f64().unwrap();
    // The standard error is the root of 1/20, and t is 2.571 with 5 degrees of freedom.
    assert!((high - (-0.5 + 2.571 * 0.05_f64.sqrt())).abs() < 1e-3, "{high}");
}
