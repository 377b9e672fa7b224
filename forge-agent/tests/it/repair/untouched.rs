//! Whatever the model answers, a reply changes only where a wrong field is cured.

use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::*;

/// Values that a round trip through `Value` would spell differently, or that could mislead a splice.
const VALUES: [&str; 9] = [
    "123456789012345678901234567890",
    "0.10000000000000000000001",
    "1.50",
    "-0.0",
    "1E+2",
    r#""\u00e4\/ä""#,
    r#""}, \"fix\": {``` </think>""#,
    r#"{"z":1,  "fix": null, "a":[ ]}"#,
    "null",
];

/// Stands where the value of a field named `fix` goes.
const HOLE: &str = "<hole>";

fn pick<'a>(random: &mut Rng, from: &[&'a str]) -> &'a str {
    from[random.usize(..from.len())]
}

fn object(random: &mut Rng, more: Option<String>) -> String {
    let keys = ["z", "a", "ä", "lines.0.fix", "0"].into_iter().take(random.usize(..6));
    let mut fields: Vec<_> =
        keys.map(|key| format!("\"{key}\" :{}", pick(random, &VALUES))).collect();
    fields.extend(more.into_iter().chain([format!("\"fix\": {HOLE}")]));
    random.shuffle(&mut fields);
    format!("{{{}}}", fields.join(pick(random, &[",", " ,\r\n\t"])))
}

#[tokio::test]
async fn untouched_fields_never_change() {
    let next = Arc::new(Mutex::new(String::new()));
    let script = next.clone();
    let mock = Mock::with(move |_| script.lock().unwrap().clone());
    let mut cured = 0;
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let lines: Vec<_> = (0..random.usize(..4)).map(|_| object(random, None)).collect();
        let json = object(random, Some(format!("\"lines\": [{}]", lines.join(","))));
        let form = pick(random, &["@", " @\n", "Voilà: @.", "<think>{}</think>```json\n@\n```"]);
        let template = form.replace('@', &json);

        // The model also answers for every field that it was not asked for.
        let mut patch: Vec<_> =
            ["z", "a", "ä", "0", "lines", "lines.0.z"].map(|key| format!("\"{key}\": 24")).into();
        let (mut before, mut expected) = (template.clone(), template);
        let fix = pick(random, &["24.00", "1130.5", "25", "\"Sofa\""]);
        patch.push(format!("\"fix\": {fix}"));
        patch.extend((0..lines.len()).map(|line| format!("\"lines.{line}.fix\": {fix}")));
        let whole = random.u8(..5) > 0;
        *next.lock().unwrap() = format!("{{{}{}", patch.join(","), if whole { "}" } else { "" });
        for _ in 0..=lines.len() {
            let old = pick(random, &["null", "\"\"", "99.90", "\"Lamp\"", "1130.500"]);
            let wrong = !matches!(old, "\"Lamp\"" | "1130.500");
            let cures = wrong && whole && matches!(fix, "24.00" | "1130.5");
            cured += usize::from(cures);
            before = before.replacen(HOLE, old, 1);
            expected = expected.replacen(HOLE, if cures { fix } else { old }, 1);
        }

        let names = ["fix", "lines.fix"];
        let agent = Repair::new(Says(before), mock.model()).filled(names).in_document(names);
        let expected = expected.trim_start_matches("<think>{}</think>");
        assert_eq!(ask(agent).await.unwrap().text, expected, "seed {seed}");
    }
    assert!(cured > 100, "{cured}");
}
