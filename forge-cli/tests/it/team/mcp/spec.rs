use serde_json::json;

use super::{Project, SPEC};

#[test]
fn an_edit_that_breaks_a_rule_changes_nothing() {
    let project = Project::new();
    let mut client = project.client();
    for (edit, words) in [
        (json!({"old_text": "Be kind.", "new_text": "Be rude."}), "marked forge:keep"),
        (json!({"new_text": "x".repeat(1001)}), "longer than"),
        (json!({"new_text": "If GIT has rejected my push, to main"}), "copies a stretch"),
        (json!({"old_text": "know", "new_text": ""}), "2 times"),
        (json!({"old_text": "absent", "new_text": ""}), "0 times"),
    ] {
        client.refuses("edit_spec", edit, words);
        assert_eq!(project.repo.read("AGENT.md"), SPEC);
    }
    client.call("edit_spec", json!({"new_text": "x".repeat(600)}));
    client.refuses("edit_spec", json!({"new_text": "y".repeat(600)}), "longer than");

    project.repo.write("AGENT.md", "One.\r\nTwo.\r\n");
    client.call("edit_spec", json!({"old_text": "One.\nTwo.", "new_text": "Two.\nOne."}));
    assert_eq!(project.repo.read("AGENT.md"), "Two.\r\nOne.\r\n");
}

#[test]
fn a_right_guess_at_a_secret_is_answered_like_a_wrong_one_and_logged_for_people() {
    let project = Project::new();
    let mut client = project.client();
    for (right, wrong, rule) in [
        ("CANARYsql", "CANARYxyz", "copies a case's answer"),
        ("CANARYcanary_law", "CANARYcanary_xyz", "copies a case's answer"),
        ("law on keeping a canary at home", "law on keeping a parrot at home", "case's input"),
    ] {
        let [right, wrong] = [right, wrong].map(|guess| {
            project.repo.write("AGENT.md", SPEC).write(".forge/spec-edits.log", "");
            let answer = client.call("edit_spec", json!({"new_text": guess})).to_string();
            (answer.replace(guess, ""), project.repo.read(".forge/spec-edits.log"))
        });
        assert_eq!(right.0, wrong.0);
        assert!(right.1.contains(rule) && !wrong.1.contains("REVIEW"), "{}{}", right.1, wrong.1);
    }
    assert_eq!(client.stderr(), "");
}
