//! Tests of finding the JSON document in what a model wrote.

use serde_json::json;

use super::extract_json;

const PLAN: &str = "[\n {\"action\": \"delete\", \"path\": \"é ]}```.txt\"},\n {\"overwrite\": true}\n]";

#[track_caller]
fn assert_reads(input: impl AsRef<[u8]>) {
    let wanted = json!([{"action": "delete", "path": "é ]}```.txt"}, {"overwrite": true}]);
    assert_eq!(extract_json(input.as_ref()).unwrap(), wanted);
}

#[track_caller]
fn assert_fails(input: impl AsRef<[u8]>, cause: &str) {
    let error = extract_json(input.as_ref()).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn finds_the_document_amid_prose() {
    for wrapping in [
        "@",
        "```json\n@\n```",
        "```json\n@",
        "Here's the plan: @. Done!",
        "See [1], [the docs](x), {name} and [\"a\", \"b\"] :-]\n- [ ] check\n[]\n```\n@\n```\nIt's [done].",
        "Steps are [{action, path}], like {\"action\": ...}.\n@\nOne has `{\"overwrite\": true}`.",
        "```json\n@\n```\nOnce more:\n```json\n@\n```",
        "<think>Maybe [{\"action\": \"mo</think>\n@",
        "```sh\nfind . -exec rm {} + ; echo ${HOME}\n```\n@",
    ] {
        let text = wrapping.replace('@', PLAN);
        assert_reads(&text);
        assert_reads(text.replace('\n', "\r\n"));
    }
}

#[test]
fn reads_what_editors_save() {
    for text in [PLAN.to_owned(), format!("\u{feff}{PLAN}")] {
        assert_reads(&text);
        assert_reads(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_reads(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    }
    assert_reads(
        "[ // it's [junk\n{action: 'delete', /* } */ 'path': 'é ]}```.txt',}, {\"overwrite\": true},]",
    );
    assert_reads(PLAN.replace('\n', " // so\r"));
    assert_eq!(extract_json(b"Nothing to do:\n```json\n[]\n```").unwrap(), json!([]));
}

#[test]
fn no_part_of_a_truncated_document_is_taken() {
    for whole in [PLAN.to_owned(), format!("Plan:\n```json\n{{\"steps\": {PLAN}}}")] {
        for (cut, _) in whole.char_indices() {
            assert!(extract_json(&whole.as_bytes()[..cut]).is_err(), "{}", &whole[..cut]);
        }
    }
    assert_fails(format!("{PLAN}\nBetter:\n[{{\"action\": \"mo"), "starts on line 6 is never closed");
}

#[test]
fn never_guesses() {
    assert_fails(format!("{PLAN}\nor\n[{{\"a\": 1}}]"), "two different JSON documents, on lines 1 and 6");
    assert_fails(format!("First {{\"a\": 1}}, then\n{PLAN}"), "two different");
    assert_fails(format!("{PLAN}\nNo, do nothing:\n```\n[]\n```"), "two different");
    assert_fails(r#"{"path": "a", "path": "b"}"#, "the key \"path\" is given twice");
    assert_fails(r#"{"path": "a"}, "to": "b"}"#, "the document goes on");
    assert_fails("[\n{\"a\": 1},\n...\n]", "line 3");
}

#[test]
fn errors_name_the_line_and_the_cause() {
    assert_fails(" \n", "empty");
    assert_fails("I cannot help with that [sorry].", "no JSON");
    assert_fails("Plan:\n[{\"a\": 1}\n{\"a\": 2}]", "expected comma");
    assert_fails("Plan:\n[{“a”: 1}]", "line 2, column 3: curly quotes");
    assert_fails(b"[\n\"caf\xe9\"]", "line 2 is not UTF-8");
    assert_fails(format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000)), "nesting");
}
