//! The exact text that each kind of edit leaves.

use serde_json::json;

use super::*;

#[test]
fn a_field_is_replaced_and_keeps_the_comments_round_it() {
    let text = "# top\na: 1  # why\n\n# about b\nb:\n  - x\n  - y\n\n# about c\nc: 3\n";
    assert_eq!(
        with_field(text, &["a"], Some(&json!({"k": 2}))).unwrap(),
        text.replace("a: 1  # why\n", "a:  # why\n  k: 2\n")
    );
    assert_eq!(
        with_field(text, &["b"], None).unwrap(),
        text.replace("b:\n  - x\n  - y\n", "")
    );
}

#[test]
fn a_new_field_goes_last_in_its_map() {
    for (text, expected) in [
        (
            "m:\n    a: 1\n# next\nz: 2\n",
            "m:\n    a: 1\n    b: 2\n# next\nz: 2\n",
        ),
        ("m: {a: 1} # kept\n", "m: # kept\n  a: 1\n  b: 2\n"),
        ("# nothing yet\n", "# nothing yet\nm:\n  b: 2\n"),
        ("z: 1\n---\n", "z: 1\nm:\n  b: 2\n---\n"),
        ("{z: 1}\n", "z: 1\nm:\n  b: 2\n"),
    ] {
        assert_eq!(
            with_field(text, &["m", "b"], Some(&json!(2))).unwrap(),
            expected
        );
    }
}

#[test]
fn a_missing_final_newline_stays_missing_unless_a_value_needs_it() {
    for (text, patch, expected) in [
        ("a: 1", json!({"a": 2}), "a: 2"),
        ("a: 1", json!({"b": 2}), "a: 1\nb: 2"),
        ("a: 1", json!({"a": "x\n"}), "a: |\n  x\n"),
        ("a: |\n  x\nb: 1", json!({"b": null}), "a: |\n  x\n"),
        ("a: 1\nb: |\n  x", json!({"a": 2}), "a: 2\nb: |\n  x"),
        (
            "a: 1\n# b\nb: |\n  x",
            json!({"c": 2}),
            "a: 1\nc: 2\n# b\nb: |\n  x",
        ),
    ] {
        assert_eq!(
            with_patch(text, patch.as_object().unwrap()).unwrap(),
            expected
        );
    }
}

#[test]
fn an_edit_that_would_change_or_lose_anything_else_is_refused() {
    for text in ["a: &one 1\nb: *one\n", "{a: 1} # why\n", "- a\n", "a: [\n"] {
        assert!(with_field(text, &["a"], Some(&json!(2))).is_err(), "{text}");
    }
    for text in ["a: &one 1\nb: *one\n", "- a\n", "a: [\n"] {
        assert!(with_inline_field(text, "a", "2").is_err(), "{text}");
    }
}

#[test]
fn a_patch_merges_maps_and_removes_what_is_null() {
    let patch = json!({"m": {"a": null, "c": 3}, "z": 1});
    assert_eq!(
        with_patch(
            "m:\n  a: 1\n  b: 2 # kept\nz:   1\n",
            patch.as_object().unwrap()
        )
        .unwrap(),
        "m:\n  b: 2 # kept\n  c: 3\nz:   1\n"
    );
}

#[test]
fn replacing_all_fields_puts_back_the_comments_of_a_list() {
    let wanted = json!({"list": ["b", "c"]});
    let text = "list:\n  - a # about a\n  # about b\n  - b\nold: 1\n";
    assert_eq!(
        with_all_fields(text, wanted.as_object().unwrap()).unwrap(),
        "# about a\nlist:\n# about b\n- b\n- c\n"
    );
}

#[test]
fn an_inline_field_keeps_the_style_of_its_document() {
    for (text, expected) in [
        ("", "k: v\n"),
        ("# note", "# note\nk: v"),
        ("# top\na: 1\n", "# top\nk: v\na: 1\n"),
        ("name: n\na: 1", "name: n\nk: v\na: 1"),
        ("---\n  a: 1\n", "---\n  k: v\n  a: 1\n"),
        ("a: 1\nk: old  # why\n", "a: 1\nk: v  # why\n"),
        ("k: 'not # a comment'\n", "k: v\n"),
        ("k:\n  old\n  # why\na: 1\n", "k: v\n  # why\na: 1\n"),
        ("{a: 1}\n", "{k: v, a: 1}\n"),
        ("{}\n", "{k: v}\n"),
        ("--- {a: 1}\n", "--- {k: v, a: 1}\n"),
        ("{\n  a: 1\n}\n", "{k: v,\n  a: 1\n}\n"),
        ("{\n  k: old,\n  a: 1\n}\n", "{\n  k: v,\n  a: 1\n}\n"),
        ("k:\n  old # why\na: 1\n", "k: v\n# why\na: 1\n"),
        ("{a: 1, k: old}\n", "{a: 1, k: v}\n"),
        ("{\"k\": 0, \"a\": 1}\n", "{\"k\": v, \"a\": 1}\n"),
    ] {
        assert_eq!(with_inline_field(text, "k", "v").unwrap(), expected);
    }
}

#[test]
fn markers_and_empty_documents_stay_round_the_fields() {
    for before in ["", "---\n", "---\n---\n", "%YAML 1.2\n--- # start\n"] {
        for after in ["---\n", "...\n", "... # end\n---\n# more\n"] {
            let text = |fields: &str| format!("{before}{fields}{after}");
            let inline = with_inline_field(&text("a: 1\n"), "k", "v").unwrap();
            assert_eq!(inline, text("k: v\na: 1\n"));
            let block = with_field(&text("a: 1\n"), &["k"], Some(&json!("v"))).unwrap();
            assert_eq!(block, text("a: 1\nk: v\n"));
        }
    }
    let empty = "---\n...\n";
    assert_eq!(
        with_inline_field(empty, "k", "v").unwrap(),
        "---\nk: v\n...\n"
    );
    assert_eq!(
        with_field(empty, &["k"], Some(&json!("v"))).unwrap(),
        "---\nk: v\n...\n"
    );
}

#[test]
fn an_inline_entry_goes_first_in_its_map() {
    for (text, expected) in [
        ("a: 1\nz: 2\n", "a: 1\nm:\n  k: v\nz: 2\n"),
        ("m:\n# note\n    b: 1\n", "m:\n    k: v\n# note\n    b: 1\n"),
        ("m:\nz: 2\n", "m:\n  k: v\nz: 2\n"),
        ("m: {b: 1}\n", "m: {k: v, b: 1}\n"),
    ] {
        assert_eq!(with_inline_entry(text, "m", "k: v", "a"), expected);
    }
}

const COMMENTED: &str = "\
# Opening.
description: 'Old # not a comment'  # why
tags: [a]

# The input.
input_schema:
    properties:
        # Who to greet.
        who: {type: string}  # anyone
        times:
            type: integer  # whole
            default: 1
script: |
  # in the script
  echo hi
# Closing.
";

#[test]
fn a_patch_changes_only_the_lines_of_its_fields() {
    let properties = |change| json!({"input_schema": {"properties": change}});
    for (patch, before, after) in [
        (
            json!({"description": "1.10"}),
            "'Old # not a comment'",
            "'1.10'",
        ),
        (json!({"tags": ["a"], "timeout": null}), "", ""),
        (json!({"tags": null}), "tags: [a]\n", ""),
        (
            json!({"enabled": false}),
            "# Closing.",
            "enabled: false\n# Closing.",
        ),
        (
            json!({"script": "a\n\n# b\n"}),
            "  # in the script\n  echo hi\n",
            "  a\n\n  # b\n",
        ),
        (
            properties(json!({"times": {"default": 2}})),
            "default: 1",
            "default: 2",
        ),
        (
            properties(json!({"times": {"minimum": 1}})),
            "default: 1\n",
            "default: 1\n            minimum: 1\n",
        ),
        (
            properties(json!({"who": {"default": "x"}})),
            "who: {type: string}  # anyone\n",
            "who:  # anyone\n          type: string\n          default: x\n",
        ),
    ] {
        assert_eq!(
            with_patch(COMMENTED, patch.as_object().unwrap()).unwrap(),
            COMMENTED.replacen(before, after, 1),
            "{patch}"
        );
    }
}
