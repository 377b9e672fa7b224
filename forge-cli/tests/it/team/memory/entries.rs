use forge_harness_team::memory::{Memory, MemoryQuery};
use serde::Deserialize;
use serde_json::json;

use super::{
    TestHistory,
    sample::{self, START, Trial, of_loop, of_run, with_trials},
};

const LOCKED: Trial =
    ("locked", "SQLite says: database is locked.", "Restart your computer.", false);
const PUSH: Trial = ("push", "Git rejected my push.", "Pull with --rebase first.", true);

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn a_thousand_runs_that_fail_alike_are_one_entry_and_no_text_is_embedded_twice() {
    let history = TestHistory::new();
    history
        .database
        .add((1..1000).map(|minute| of_run(with_trials(minute, "c", &[LOCKED, PUSH]))))
        .await;
    // The failure, its reasons and the conversation.
    history.memory("--update").run().exits(0).says("new texts: 3");
    let mut resumed = with_trials(999, "c", &[LOCKED, PUSH]);
    resumed.page.report.notes.push("resumed".into());
    let twin = ("twin", LOCKED.1, LOCKED.2, false);
    history.database.add([resumed, with_trials(0, "c", &[LOCKED, twin])].map(of_run)).await;
    history.memory("--update").run().exits(0).says("new texts: 0");

    let hits = history.search("the db is busy and can't be written to", "");
    let seen: Vec<_> = hits.iter().map(|hit| json!([hit["case"], hit["count"]])).collect();
    assert_eq!(seen.len(), 3);
    assert!(seen[..2].contains(&json!(["locked", 1000])) && seen[2] == json!(["push", 999]));
    let locked = hits.iter().find(|hit| hit["case"] == "locked").unwrap();
    assert_eq!([&locked["first_seen"], &locked["last_seen"]], [START, START + 999 * 60_000]);

    let older = "UPDATE vectors SET model = 'older'; UPDATE embedded SET model = 'older'";
    history.database.execute(older);
    history.memory("--update").run().exits(0).says("new texts: 3");
    assert_eq!(history.search("git", "").len(), 3);
}

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn new_words_for_one_failure_find_it_and_do_not_multiply_it() {
    let history = TestHistory::new();
    let answers = (0..30).map(|minute| match minute {
        3 => "Bake a chocolate cake.".into(),
        _ => format!("Wait {minute} seconds.\0\u{1b}[31m"),
    });
    let runs = answers.zip(0..).map(|(answer, minute)| {
        of_run(with_trials(minute, "c", &[(LOCKED.0, LOCKED.1, &answer, false)]))
    });
    history.database.add(runs).await;
    let updates = [(); 3].map(|()| history.memory("--update").spawn());
    updates.map(|update| update.wait()).iter().for_each(|update| _ = update.exits(0));
    let hits = history.search("dessert recipes", "");
    assert_eq!((hits.len(), &hits[0]["count"]), (1, &json!(30)));
    assert_eq!(hits[0]["failure"]["conversation"][1]["output"], "Bake a chocolate cake.");
    history.memory("wait").run().says("30 times").says("not found").omits("\u{1b}");
}

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn filters_find_what_is_far_behind_all_that_they_leave_out() {
    let history = TestHistory::new();
    let texts: Vec<_> =
        (0..400).map(|n| (format!("c{n}"), format!("Table {n} is locked."))).collect();
    let near: Vec<_> = texts.iter().map(|(id, text)| (&**id, &**text, "Wait.", true)).collect();
    let mut other = with_trials(1, "c", &[PUSH]);
    other.page.report.suite = "other".into();
    let mut foreign = of_run(with_trials(2, "c", &[LOCKED]));
    foreign.repo = "example.com/acme/else".into();
    let improve = of_loop(sample::improve_loop("discarded"));
    history
        .database
        .add([of_run(with_trials(0, "c", &near)), of_run(other), foreign, improve])
        .await;
    history.memory("--update").run().exits(0);
    if history.database.is_postgres() {
        // The index is used however small the table, and gives up as it would on a large one.
        history.database.execute(
            "DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I SET enable_sort = off; ALTER DATABASE \
             %1$I SET hnsw.max_scan_tuples = 10', current_database()); END $$",
        );
    }
    let found = |words, field: &str| -> Vec<_> {
        history.search("a locked table", words).iter().map(|hit| hit[field].clone()).collect()
    };
    assert_eq!(found("--suite other", "case"), ["push"]);
    assert_eq!(found("--kind proposal", "kind"), ["proposal"]);
    assert_eq!(found("--kind failure", "case").len(), 0);
    assert_eq!(found("--kind failure --all-repos", "case"), ["locked"]);
    assert_eq!(found("--limit 100", "kind"), ["conversation"; 100]);
    history.memory("locks --suite otter").run().exits(2).says("bot/other");
}

/// A model wrote these failures, and labelled their paraphrases.
#[derive(Deserialize)]
struct Labelled {
    id: String,
    question: String,
    answer: String,
    paraphrases: [String; 2],
}

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn paraphrases_find_their_failure() {
    let rows = include_str!("paraphrases.jsonl").lines().map(serde_json::from_str);
    let rows: Vec<Labelled> = rows.collect::<Result<_, _>>().unwrap();
    let trials: Vec<_> =
        rows.iter().map(|it| (&*it.id, &*it.question, &*it.answer, false)).collect();
    let history = TestHistory::new();
    history.database.add([of_run(with_trials(0, "c", &trials))]).await;
    history.memory("--update").run().exits(0);
    let (memory, mut ranks) = (Memory::new(history.database.open().await), Vec::new());
    for Labelled { id, paraphrases, .. } in &rows {
        for paraphrase in paraphrases {
            let hits = memory.search(&MemoryQuery::new(paraphrase)).await.unwrap();
            let hits = serde_json::to_value(hits).unwrap();
            ranks.push(hits.as_array().unwrap().iter().position(|hit| hit["case"] == **id));
        }
    }
    let [first, five] =
        [1, 5].map(|top| ranks.iter().flatten().filter(|&&rank| rank < top).count());
    println!("of {}: {first} first, {five} among the first five", ranks.len());
    assert!(first * 10 >= ranks.len() * 7 && five * 10 >= ranks.len() * 9);
}
