//! `list`, `show`, `graph`, `export`, and the commands that change definition files.

use serde_json::json;

use crate::support::{Output, Scratch, column, dedent};

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.tool(
        "git.status",
        "description: Shows changes. Reads only.\ntags: [vcs]\nrisk: 1\ncommand: [echo]",
    );
    scratch.tool(
        "wipe",
        "risk: destructive-local\nrequires: [no-such-program]\ncommand: [echo]",
    );
    scratch
        .tool("ship", "steps: [git.status, {tool: wipe, if: 'false'}]")
        .trigger("night", "schedule_time: 4:00\ninvokes: ship");
    scratch
}

#[test]
fn list_filters_and_says_what_cannot_run() {
    let scratch = workspace();
    scratch.run(&["list"]).prints(&dedent(
        "
        NAME        MODE     RISK               DESCRIPTION
        git.status  command  read-local         Shows changes.
        ship        steps    destructive-local
        wipe        command  destructive-local  [needs no-such-program]
    ",
    ));
    for (filter, expected) in [
        (["--namespace", "git"], "git.status"),
        (["--tag", "VCS"], "git.status"),
        (["--search", "reads CHANGES"], "git.status"),
        (["--mode", "steps"], "ship"),
        (["--risk", "1"], "git.status"),
        (["--max-risk", "read-local"], "git.status"),
    ] {
        assert_eq!(
            column(
                scratch
                    .json(&["list", filter[0], filter[1]])
                    .as_array()
                    .unwrap(),
                "name"
            ),
            [expected]
        );
    }
}

#[test]
fn show_has_the_edges_and_what_the_runs_say() {
    let scratch = workspace();
    let runs = [
        scratch.json(&["run", "ship"]),
        scratch.json(&["run", "ship"]),
    ];
    let ship = scratch.json(&["show", "ship"]);
    let keys = [
        "calls",
        "triggers",
        "run_count",
        "highest_risk",
        "approval",
        "builtin",
        "user_modified",
        "update_available",
    ];
    assert_eq!(
        json!(keys.map(|key| &ship[key])),
        json!([
            ["git.status", "wipe"],
            ["night"],
            2,
            "destructive-local",
            "automatic",
            false,
            false,
            false
        ])
    );
    assert_eq!(ship["last_run"]["run_id"], runs[1]["run_id"]);
    scratch
        .run(&["show", "git.status"])
        .success()
        .stdout_has("Called by  ship\n")
        .stdout_has("Runs       2\n");
    scratch
        .run(&["show", "night"])
        .fails(2, "tools triggers show night");
    assert_eq!(
        scratch.run(&["show", "nope", "--json"]).exits(2).json()["error"]["code"],
        "not_found"
    );
}

#[test]
fn graph_draws_a_tree_mermaid_and_dot() {
    let scratch = workspace();
    scratch.tool("alone", "command: [ls]");
    scratch
        .run(&["graph"])
        .prints("night (trigger)\n└─ ship\n   ├─ git.status\n   └─ wipe\nalone\n");
    scratch.run(&["graph", "wipe"]).prints("wipe\n");
    scratch
        .run(&["graph", "ship", "--format", "mermaid"])
        .success()
        .stdout_has("n3([\"night\"])")
        .stdout_has("n3 -->|INVOKES| n1");
    scratch
        .run(&["graph", "--format", "dot"])
        .success()
        .stdout_has("\"ship\" -> \"wipe\" [label=\"CAN_CALL\"];");
    scratch
        .tool("wipe", "steps: [ship]")
        .run(&["graph"])
        .success()
        .stdout_has("ship (as above)");
    scratch
        .run(&["export", "--format", "yaml"])
        .success()
        .stdout_has("- name: night\n");
}

#[test]
fn enable_and_disable_change_one_line_and_keep_the_rest() {
    let scratch = Scratch::new();
    let disabled = "# why\r\nname: a # mine\r\nenabled: false\r\ncommand: [ls]\r\n";
    scratch
        .write("tools.d/a.yaml", disabled.replace("enabled: false\r\n", ""))
        .run(&["disable", "a"])
        .prints("the tool a is now disabled\n");
    assert_eq!(scratch.read("tools.d/a.yaml"), disabled);
    scratch.run(&["run", "a"]).fails(3, "a is disabled");
    scratch.run(&["enable", "a"]).success();
    assert_eq!(
        scratch.read("tools.d/a.yaml"),
        disabled.replace("false", "true")
    );
}

#[test]
fn a_name_shared_by_a_tool_and_a_trigger_must_be_told_apart() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: [ls]")
        .trigger("a", "schedule_time: 4:00\ninvokes: a");
    scratch
        .run(&["disable", "a"])
        .fails(2, "--tool or --trigger");
    scratch
        .run(&["disable", "a", "--trigger"])
        .prints("the trigger a is now disabled\n");
}

#[test]
fn remove_keeps_a_copy_and_the_files_other_definitions() {
    let scratch = workspace();
    let text = "name: x\ncommand: [ls]\n---\n# stays\nname: y\ncommand: [echo, y]\n";
    let removed = scratch
        .write("tools.d/two.yaml", text)
        .json(&["remove", "x"]);
    assert_eq!(
        std::fs::read_to_string(removed["copy"].as_str().unwrap()).unwrap(),
        text
    );
    assert_eq!(
        scratch.read("tools.d/two.yaml"),
        "---\n# stays\nname: y\ncommand: [echo, y]\n"
    );
    scratch
        .run(&["remove", "wipe"])
        .success()
        .stderr_has("still name wipe")
        .stderr_has("ship");
    assert!(!scratch.exists("tools.d/wipe.yaml"));
}

#[test]
fn every_starter_is_valid_and_none_overwrites() {
    let scratch = Scratch::new();
    scratch.settings("mcp_servers: {my-server: {command: [cat]}}");
    for mode in [
        "command",
        "query",
        "steps",
        "transform",
        "agent",
        "mcp",
        "http",
    ] {
        scratch
            .run(&["new", &format!("my-{mode}"), "--mode", mode])
            .success();
    }
    scratch
        .run(&["new", "nightly", "--invokes", "my-query"])
        .success();
    scratch
        .run(&["validate", "--strict"])
        .prints("7 tools and 1 trigger: no problems\n");
    scratch
        .run(&["run", "my-command"])
        .prints("Hello, world!\n");
    assert_eq!(
        scratch.json(&["run", "my-steps"])["output"],
        json!([{"notes": 0}])
    );
    scratch.run(&["new", "my_query"]).fails(2, "exists already");
    scratch.run(&["new", "../x"]).fails(2, "not a valid name");
    assert!(
        scratch
            .read("tools.d/my-query.yaml")
            .starts_with("# yaml-language-server: $schema=./.schema.json\n")
    );
    assert_eq!(
        scratch.read("tools.d/.schema.json"),
        scratch.run(&["schema", "tool"]).stdout
    );
}

#[test]
fn the_editor_schemas_accept_our_own_files_and_catch_a_typo() {
    let scratch = Scratch::new();
    for (subject, folder) in [("tool", "tools.d"), ("trigger", "triggers.d")] {
        let schema = jsonschema::validator_for(&scratch.run(&["schema", subject]).json()).unwrap();
        let all = walkdir::WalkDir::new(crate::support::repository())
            .max_depth(4)
            .into_iter()
            .filter_entry(|it| it.file_name() != "target");
        let files: Vec<_> = all
            .flatten()
            .filter(|it| {
                it.path()
                    .parent()
                    .is_some_and(|parent| parent.ends_with(folder))
            })
            .collect();
        assert!(files.len() > 1);
        for file in files {
            let mut value: serde_json::Value =
                serde_yaml::from_str(&std::fs::read_to_string(file.path()).unwrap()).unwrap();
            schema
                .validate(&value)
                .unwrap_or_else(|error| panic!("{}: {error}", file.path().display()));
            value["descriptoin"] = json!("typo");
            assert!(!schema.is_valid(&value));
        }
    }
}

#[test]
fn edit_opens_even_a_broken_file_and_checks_what_was_saved() {
    let scratch = Scratch::new();
    scratch.tool("a", "comand: [echo, mended]");
    let edit = |editor: &str| Output::of(scratch.command(&["edit", "a"]).env("EDITOR", editor));
    edit("true").fails(1, "unknown field `comand`");
    edit("sed -i.old s/comand/command/").prints("");
    scratch.run(&["run", "a"]).prints("mended\n");
    edit("false").fails(1, "the editor `false` failed");
}
