use super::*;

#[test]
fn scalars_stay_as_written() {
    let text =
        "- input: 0010\n  expected: no\n- input: [1.10, 18446744073709551617]\n  expected:\n";
    let cases = [case("0010", "no"), case("[1.10,18446744073709551617]", "")];
    assert_eq!(parsed::<Case>("a.yaml", text), cases);
}

#[test]
fn documents_aliases_and_merges_read_like_plain_rows() {
    let plain = seen("a.csv", "input,expected\na,x\nb,x");
    for text in [
        "input: a\nexpected: x\n---\ninput: b\nexpected: x\n---\n",
        "cases:\n- {input: a, expected: &x x}\n- {input: b, expected: *x}",
        "- &first\n  input: a\n  expected: x\n- <<: *first\n  input: b",
        "- <<: &base\n    expected: x\n  input: a\n- {input: b, <<: [*base, {expected: y}]}",
    ] {
        assert_eq!(seen("a.yml", text), plain, "{text}");
    }
}

#[test]
fn faults_name_their_line() {
    let text =
        "# note\n- &a\n  input: |\n    a\n    b\n- <<: *a\n  id: b\n- input: c\n  critical: 7";
    refused::<Case>("a.yml", text, "a.yml:9: field `critical`");
    refused::<Case>("a.yml", "- input: a\n- input: b: c", "a.yml:2: not valid YAML");
    refused::<Case>("a.yml", "- input: !important news", "a.yml:1: the tag `!important`");
    refused::<Case>("a.yml", "- input: {{name}}", "a.yml:1: a key is not plain text");
    refused::<Case>("a.yml", "- &a [*a]", "a.yml:1: an alias stands inside");
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut text = "- &a0 laugh\n".to_owned();
    for level in 1..12 {
        text += &format!("- &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10));
    }
    refused::<Case>("a.yml", text, "a.yml:7: aliases expand past the limit");
}
