use std::{sync::Barrier, thread};

use forge_harness_tests::{Command, Repo, STORED};
use serde_json::{Value, json};

use super::{Client, Served, TOKEN, TestDatabase, client::Reply, each, promotion, sample, serve};
use crate::cli;

fn decide(client: &Client, path: &str, decision: &str, name: &str) -> Reply {
    let form = json!({"decision": decision, "name": name, "reason": "I read it."});
    client.post(&format!("/api/{path}/review")).token(TOKEN).json(&form).send()
}

/// The command that the decision shows.
#[track_caller]
fn command(served: &Served, path: &str, decision: &str) -> Value {
    decide(&served.client, path, decision, "A").is(201).json()["command"].take()
}

#[test]
fn promotions_wait_with_the_flagged_first_until_they_are_decided() {
    let served = Served::new();
    let flagged = served.push_run(promotion(1, "c1", true));
    served.push_run(promotion(2, "c2", false));
    let held = served.push_run(sample::run(3, "c3", "a=1/1"));
    let mut improve = sample::improve_loop("committed refused flagged reverted committed");
    improve.history.held = 3;
    let key = served.push_loop(improve);
    let queue = served.get("/api/queue");
    assert_eq!(each(&queue, "/revision/commit"), ["commit-3", "c1", "commit-1", "c2"]);
    assert_eq!(each(&queue, "/flagged"), [true, true, false, false]);

    decide(&served.client, &format!("runs/{held}"), "approve", "A").fails(404, "no promotion");
    for number in [2, 4, 5] {
        decide(&served.client, &format!("loops/{key}/iterations/{number}"), "approve", "A").is(404);
    }
    let review =
        decide(&served.client, &format!("runs/{flagged}"), "refuse", " A\0 ").is(201).json();
    assert_eq!([&review["name"], &review["reason"]], ["A\u{fffd}", "I read it."]);
    assert_eq!(review["command"], "git revert --no-edit c1");
    assert_eq!(served.get("/api/queue")["total"], 3);
    assert_eq!(served.get("/api/reviews")["items"], json!([review]));
    assert_eq!(served.get(&format!("/api/runs/{flagged}/review"))["review"], review);
}

#[test]
fn a_decision_needs_a_name_and_a_reason() {
    let served = Served::new();
    let path = format!("/api/runs/{}/review", served.push_run(promotion(1, "c1", false)));
    let post = |form: Value| served.client.post(&path).token(TOKEN).json(&form).send();
    let with =
        |name: &str, reason: &str| json!({"decision": "approve", "name": name, "reason": reason});
    post(with(" \u{200b}", "Fine.")).fails(400, "needs a name");
    post(with("A", "\n")).fails(400, "needs a reason");
    post(with(&"猫".repeat(101), "Fine.")).fails(400, "longer than 100");
    post(json!({"decision": "approve", "name": "A"})).fails(422, "`reason`");
    post(with(&"猫".repeat(100), &"猫".repeat(4000))).is(201);
}

#[test]
fn of_many_who_decide_at_once_one_is_recorded_for_good() {
    let (database, folder) = (TestDatabase::new(), Repo::empty());
    let servers = [(); 2].map(|()| Served::start(serve(folder.root(), &database, "--port 0")));
    let path = format!("runs/{}", servers[0].push_run(promotion(1, "c1", false)));
    let (ports, all_set) = (servers.each_ref().map(|served| served.port), Barrier::new(8));
    let vote = |voter: usize| {
        let client = Client::new(ports[voter % 2]);
        all_set.wait();
        decide(&client, &path, ["approve", "refuse"][voter / 4], &format!("Voter {voter}"))
    };
    let mut replies = thread::scope(|scope| {
        let voters: [_; 8] = std::array::from_fn(|voter| scope.spawn(move || vote(voter)));
        voters.map(|voter| voter.join().unwrap())
    });
    replies.sort_by_key(|reply| reply.status);
    let first = replies[0].is(201).json();
    let [name, decision] = ["name", "decision"].map(|field| first[field].as_str().unwrap());
    for late in &replies[1..] {
        late.fails(409, &format!("{name} has already {decision}d it"));
    }
    for sql in ["DELETE FROM reviews", "UPDATE reviews SET reviewer = 'B'"] {
        let error = database.try_execute(sql).unwrap_err().to_string();
        assert!(error.contains("kept for good"), "{error}");
    }
    assert_eq!(servers[1].get("/api/reviews")["items"], json!([first]));
}

#[test]
fn an_approval_does_not_pass_to_another_run_of_the_same_id() {
    let served = Served::new();
    let mut run = promotion(1, "c1", false);
    let path = format!("runs/{}", served.push_run(run.clone()));
    let seen = served.get(&format!("/api/{path}/review"))["version"].take();
    decide(&served.client, &path, "approve", "A").is(201);
    served.push_run(run.clone());
    assert_eq!(served.get("/api/queue")["total"], 0);

    run.page.report.cases.extend(sample::run(1, "c1", "b=0/9").page.report.cases);
    run.page.report.candidate.summary.trials += 9;
    served.push_run(run);
    assert_eq!(served.get("/api/queue")["total"], 1);
    let stale = json!({"decision": "approve", "name": "A", "reason": "Fine.", "version": seen});
    let request = served.client.post(&format!("/api/{path}/review")).token(TOKEN);
    request.json(&stale).send().fails(409, "has changed");
}

#[test]
fn the_command_of_an_approved_run_makes_its_snapshot_the_baseline() {
    let (served, repo) = (Served::new(), Repo::new(STORED));
    repo.cases("a b").record("b=wrong").test("").run().promotes();
    served.push_from(repo.root()).arg("last").run().exits(0);
    let key = &served.get("/api/queue")["items"][0]["subject"]["key"];
    let line = command(&served, &format!("runs/{key}"), "approve");
    cli(repo.root(), line.as_str().unwrap().strip_prefix("forge-harness ").unwrap()).run().exits(0);
    repo.test("").run().holds();

    let unrecorded = format!("runs/{}", served.push_run(promotion(1, "c1", false)));
    let record = "forge-harness record -p bot --test support";
    assert_eq!(command(&served, &unrecorded, "approve"), record);
}

#[test]
#[cfg(unix)]
fn the_commands_of_a_loop_work_in_a_shell_whatever_its_branch_is_called() {
    const BRANCH: &str = "it's$(touch${IFS}oops);`false`&x";
    let (served, repo) = (Served::new(), Repo::empty());
    let shell = |line: &str| {
        let sh = Command::new("sh", repo.root()).args("-ec").arg(line).env("BRANCH", BRANCH);
        sh.env("GIT_CONFIG_GLOBAL", "/dev/null").run().exits(0).stdout.trim().to_owned()
    };
    shell(
        "git init -qb main; git config user.name test; git config user.email test@localhost
         git commit -qm Start --allow-empty; git switch -qc \"$BRANCH\"
         for n in 1 2 3; do touch $n; git add $n; git commit -qm $n; git tag commit-$n; done
         git switch -q main",
    );
    let mut improve = sample::improve_loop("committed flagged committed");
    improve.history.branch = BRANCH.into();
    let key = served.push_loop(improve);
    let apply = |number, decision| {
        let line = command(&served, &format!("loops/{key}/iterations/{number}"), decision);
        shell(line.as_str().unwrap());
        (shell("git branch --show-current"), shell("echo *"))
    };
    assert_eq!(apply(2, "refuse"), (BRANCH.into(), "1 3".into()));
    shell("git switch -q main");
    assert_eq!(apply(3, "approve"), ("main".into(), "1 3".into()));
}

#[test]
fn a_refused_commit_is_taken_back_once_and_where_it_is() {
    let served = Served::new();
    let key = served.push_loop(sample::improve_loop("committed committed committed committed"));
    let shown =
        |number, decision| command(&served, &format!("loops/{key}/iterations/{number}"), decision);
    shown(1, "refuse");
    let merge = "git merge --no-edit commit-3 && git revert --no-edit commit-1";
    assert_eq!(shown(3, "approve"), merge);
    // It came along with the third, so taking it back on the loop's branch would leave it in.
    assert_eq!(shown(2, "refuse"), "git revert --no-edit commit-2");
    assert_eq!(shown(4, "approve"), "git merge --no-edit commit-4");
}

#[test]
fn a_name_that_quotes_cannot_tame_gets_no_command() {
    let served = Served::new();
    for (minute, commit) in (1..).zip(["--output=x", "a\x1b[201~\nb", "a\u{202e}b"]) {
        let path = format!("runs/{}", served.push_run(promotion(minute, commit, false)));
        assert_eq!(command(&served, &path, "refuse"), Value::Null, "{commit:?}");
    }
}
