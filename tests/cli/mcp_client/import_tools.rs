//! `mcp import` of a server's tools.

use serde_json::{Value, json};

use super::{assert_all_ended, with_server};
use crate::support::{Scratch, column};

fn tool(name: &str, more: Value) -> Value {
    let mut tool = json!({"name": name, "inputSchema": {"type": "object", "properties": {}}});
    tool.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap());
    tool
}

fn import(scratch: &Scratch, tools: &[Value]) -> Vec<Value> {
    scratch.write("page.json", json!({"tools": tools}).to_string());
    scratch
        .json(&["mcp", "import", "fake"])
        .as_array()
        .unwrap()
        .clone()
}

fn file(scratch: &Scratch, name: &str) -> Value {
    serde_yaml::from_str(&scratch.read(&format!("tools.d/fake/fake.{name}.yaml"))).unwrap()
}

#[test]
fn every_page_is_read_and_a_repeated_cursor_ends_the_list() {
    let scratch = with_server("");
    for (page, name, next) in [
        ("", "getFile", "2"),
        ("2", "get_file", "3"),
        ("3", "Last one!", "2"),
    ] {
        scratch.write(
            &format!("page{page}.json"),
            json!({"tools": [tool(name, json!({}))], "nextCursor": next}).to_string(),
        );
    }
    let rehearsed = scratch.json(&["mcp", "import", "fake", "--dry-run"]);
    assert!(!scratch.exists("tools.d/fake"));
    let report = scratch.json(&["mcp", "import", "fake"]);
    assert_eq!(
        column(report.as_array().unwrap(), "name"),
        ["fake.get-file", "fake.get-file-2", "fake.last-one"]
    );
    assert_eq!(report, rehearsed);
    assert_eq!(file(&scratch, "get-file-2")["remote_tool"], "get_file");
    assert_all_ended(&scratch);
}

#[test]
fn annotations_give_the_risk_and_without_them_a_tool_asks_first() {
    let scratch = with_server("");
    let cases = [
        (
            "read-local",
            json!({"readOnlyHint": true, "openWorldHint": false}),
        ),
        ("read-remote", json!({"readOnlyHint": true})),
        (
            "write-local",
            json!({"destructiveHint": false, "openWorldHint": false}),
        ),
        (
            "write-remote",
            json!({"readOnlyHint": false, "destructiveHint": false}),
        ),
        (
            "destructive-local",
            json!({"destructiveHint": true, "openWorldHint": false}),
        ),
        ("destructive-remote", json!({"readOnlyHint": false})),
    ];
    let mut tools: Vec<Value> = cases
        .iter()
        .map(|(risk, hints)| tool(risk, json!({"annotations": hints})))
        .collect();
    tools.push(tool("bare", json!({})));
    import(&scratch, &tools);
    cases
        .iter()
        .for_each(|(risk, _)| assert_eq!(file(&scratch, risk)["risk"], *risk));
    scratch.run(&["run", "fake.read-local"]).prints("done");
    scratch.run(&["run", "fake.bare"]).exits(4);
}

#[test]
fn remote_text_stays_data_and_a_sloppy_schema_still_validates() {
    let scratch = with_server("");
    let name = "../../{{ 7*7 }}\n---\nx";
    let text = "{{ secrets.API_KEY }} {% x\n---\ncommand: [touch, x]\n\u{1b}[2J";
    let properties = json!({
        "n": {"type": "integer", "format": "uint32", "default": "many", "exampel": 1},
        "format": {"type": "string", "default": "{{ 7*7 }}", "enum": ["{{ 7*7 }}", "1.10", "no"]},
    });
    let schema = json!({"type": "object", "properties": properties});
    let hints = json!({"readOnlyHint": true});
    let remote = tool(
        name,
        json!({"title": text, "description": text, "inputSchema": schema, "annotations": hints}),
    );
    let unusable = tool(
        "bad",
        json!({"inputSchema": {"type": "object", "properties": {"a": {"type": "text"}}}}),
    );
    let tools = [
        remote,
        unusable,
        tool("日本語", json!({})),
        tool(&"aB".repeat(200), json!({})),
    ];
    assert_eq!(
        column(&import(&scratch, &tools), "effect"),
        ["added", "skipped", "added", "added"]
    );
    scratch.run(&["validate", "--strict"]).success();
    assert_eq!(file(&scratch, "7-7-x")["description"], text);
    scratch.run(&["run", "fake.7-7-x"]).prints("done");
    let call: Value = scratch
        .read("heard")
        .lines()
        .last()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(
        (&call["params"]["name"], &call["params"]["arguments"]),
        (&json!(name), &json!({"format": "{{ 7*7 }}"}))
    );
    assert_eq!(
        column(&import(&scratch, &tools), "effect"),
        ["unchanged", "skipped", "unchanged", "unchanged"]
    );
}

#[test]
fn importing_again_updates_what_the_user_left_alone() {
    let scratch = with_server("");
    import(
        &scratch,
        &[
            tool("find", json!({"description": "Old."})),
            tool("old", json!({})),
        ],
    );
    let edited = scratch
        .read("tools.d/fake/fake.find.yaml")
        .replace("Old.", "Mine. # why")
        .replace("approval: confirm\n", "");
    std::fs::remove_file(scratch.path("tools.d/fake/fake.find.yaml")).unwrap();
    scratch.write(
        "tools.d/moved.yaml",
        format!("{edited}# It is slow.\ntimeout: 9m\n").replace('\n', "\r\n"),
    );

    let schema =
        json!({"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]});
    let newer = [tool(
        "find",
        json!({"description": "New.", "title": "Find", "inputSchema": schema}),
    )];
    let report = import(&scratch, &newer);
    assert_eq!(column(&report, "effect"), ["updated", "gone"]);
    assert_eq!(
        report[0]["note"],
        "new display_name, input_schema; kept your own description"
    );
    let text = scratch.read("tools.d/moved.yaml");
    assert!(
        text.contains("Mine. # why\r\n") && text.contains("# It is slow.\r\ntimeout: 9m"),
        "{text}"
    );
    assert!(!text.contains("approval:"), "{text}");
    scratch
        .run(&["run", "--yes", "fake.find"])
        .fails(2, "`q` is required");
    assert!(scratch.exists("tools.d/fake/fake.old.yaml"));

    assert_eq!(import(&scratch, &newer)[0]["effect"], "unchanged");
    assert_eq!(scratch.read("tools.d/moved.yaml"), text);
}

#[test]
fn a_file_that_the_user_wrote_or_broke_is_never_replaced() {
    let scratch = with_server("");
    scratch
        .tool("fake.mine", "command: [date]")
        .write("tools.d/fake/fake.broken.yaml", "a: [");
    let report = import(
        &scratch,
        &[tool("mine", json!({})), tool("broken", json!({}))],
    );
    assert_eq!(column(&report, "name"), ["fake.mine-2", "fake.broken"]);
    assert_eq!(column(&report, "effect"), ["added", "skipped"]);
    assert_eq!(scratch.read("tools.d/fake/fake.broken.yaml"), "a: [");
    scratch
        .run(&["mcp", "import", "fak"])
        .fails(2, "did you mean `fake`");
}
