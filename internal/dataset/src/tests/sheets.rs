use std::collections::BTreeMap;

use super::*;

#[test]
fn quoted_cells_keep_their_quotes_and_commas() {
    let text = "id,input,expected\nk1,\"say \"\"hi\"\", twice\",\"2,500\"\nk2,x,{\"n\":1}";
    let cases = [case("say \"hi\", twice", "2,500"), case("x", "{\"n\":1}")];
    assert_eq!(parsed::<Case>("a.csv", text), cases);
}

#[test]
fn a_table_quoted_in_a_cell_is_not_taken_for_the_header() {
    let table = "Fix this:\n\nid,input,expected\n1,a,b";
    let text = format!("input,expected\n\"{table}\",done\n");
    assert_eq!(parsed::<Case>("a.csv", text), [case(table, "done")]);
    let rows = parsed::<BTreeMap<String, String>>("a.csv", format!("task\n\"{table}\"\n"));
    assert_eq!(rows, [BTreeMap::from([("task".into(), table.into())])]);
}

#[test]
fn an_unclosed_quote_swallows_no_rows() {
    refused::<Case>("a.csv", "id,input\na,\"oops\nb,hi\n", "a.csv:2: a cell opens a quote");
    refused::<Case>("a.csv", "id,input\na,\"oops\nb,\"hi\"\n", "a.csv:2: a cell opens a quote");
    refused::<Case>("a.tsv", "id\tinput\na\t\"Hi\" he said", "a.tsv:2: a cell opens a quote");
}

#[test]
fn empty_lines_are_skipped_and_ragged_rows_refused() {
    let good = "id,input,expected,tags\na,\"1\n2\",x,\n\n,,,\nb,3,y,\n";
    assert_eq!(seen("a.csv", good).len(), 2);
    refused::<Case>("a.csv", format!("{good}c,4,z,,5"), "a.csv:7: the row has 5 cells");
    refused::<Case>("a.csv", format!("{good}c,4,z"), "a.csv:7: the row has 3 cells");
    refused::<Case>("a.csv", "input,\na,b", "a.csv:2: column 2 holds \"b\" but has no header");
}

#[test]
fn cells_stay_text() {
    let text = "input,expected\n9007199254740993,00731\n  a , b";
    let cases = [case("9007199254740993", "00731"), case("  a ", " b")];
    assert_eq!(parsed::<Case>("a.csv", text), cases);
}

#[test]
fn a_sheet_as_people_save_it_reads_like_a_clean_one() {
    let clean = "input,expected\n\"a, b\",c\n";
    for text in [
        "input;expected\ra, b;c\r",
        "sep=;\ninput;expected\na, b;c",
        " Expected , INPUT \nc,\"a, b\"",
        "input, expected\n\"a, b\", c",
        "Questions,\n,\ninput,expected\n\"a, b\",c\n,\n",
        "Questions\n\ninput,expected\n\"a, b\",c",
        ",input,expected,\n0,\"a, b\",c,",
    ] {
        assert_eq!(seen("a.csv", text), seen("a.csv", clean), "{text}");
        type Map = BTreeMap<String, String>;
        assert_eq!(parsed::<Map>("a.csv", text), parsed::<Map>("a.csv", clean), "{text}");
    }
}

#[test]
fn an_ambiguous_sheet_gets_a_message() {
    let two_tables = "input\na\n\nid,input\nb,c";
    refused::<Case>("a.csv", two_tables, "a.csv:1: this looks like a header, and so does line 4");
    let titled = "Questions, March\n\ninput,expected\na,b";
    assert_eq!(parsed::<Case>("a.csv", titled), [case("a", "b")]);
    refused::<serde_json::Value>("a.csv", titled, "a.csv:1: this could be a title");
    refused::<Case>("a.csv", "a,b\ninput,expected\nz,y", "a.csv:1: this looks like a row");
    refused::<Case>("a.csv", "input,Input\na,b", "a.csv:1: field `Input`: two columns");
    refused::<Case>("a.csv", "id,input\na,b\nid,input\nc,d", "a.csv:3: this repeats the header");
    refused::<Case>("a.csv", "input\nHello, world", "a.csv:2: the row has 2 cells");
    refused::<serde_json::Value>("a.csv", "q\nHello, you\nHi, me", "a.csv:2: the row has 2 cells");
    refused::<serde_json::Value>("a.csv", "a,b;c\n1,2;3", "a.csv:1: the delimiter could be");
}
