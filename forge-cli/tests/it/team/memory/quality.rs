//! How often a paraphrase finds its failure. A model wrote the failures and labelled the paraphrases.

use forge_harness_team::memory::{Memory, MemoryQuery};
use serde::Deserialize;

use super::{TestHistory, sample::of_run, transcripts::run};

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
    history.database.add([of_run(run(0, "c", &trials))]).await;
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
