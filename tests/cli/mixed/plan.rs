//! The definitions of a seed. Two outer workflows may call two inner ones, and all four may depend on `setup`. So
//! each job has at most one place in a tree.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

/// Every run is given this value, which does harm if it is ever taken for shell, SQL or a template.
pub const VALUE: &str = r#" $(touch hacked) `touch hacked`; '); DROP TABLE t; -- "{{ 7 * 7 }}" *"#;

/// What the command of the secret `PASS` prints.
pub const SECRET: &str = "fetched-hunter2";

/// This script stands in for npm, and does what the one script of `package.json` says.
pub const NPM: &str = "#!/bin/sh\nexec sh job \"$2\" \"$ARG_TAG$ARG_VALUE\" \"$HABITS\"\n";

const INNER: [&str; 2] = ["left", "right"];
const OUTER: [&str; 2] = ["build", "ship"];

#[derive(Default)]
pub struct Plan {
    pub tools: Vec<Tool>,
    pub triggers: Vec<Value>,
}

#[derive(Default)]
pub struct Tool {
    pub name: &'static str,
    pub definition: Value,
    pub lock: Option<&'static str>,
    /// The jobs that a completed run has done, those of its calls included. Clean-ups are not among them.
    pub jobs: BTreeSet<String>,
    /// The names of the tool's own runs that need approval.
    pub asking: Vec<String>,
    pub cleanups: Vec<String>,
    pub cleanup_names_stage: bool,
    /// Whether the tool has a precondition that fails when the tag ends in `-blocked`.
    pub can_be_blocked: bool,
    pub has_secret: bool,
}

pub fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}

impl Plan {
    pub fn new(random: &mut Rng) -> Self {
        let mut plan = Self::default();
        plan.tools.push(setup(random));
        for name in INNER {
            plan.tools.push(plan.workflow(name, &[], random));
        }
        for name in OUTER {
            let mut tool = plan.workflow(name, &INNER, random);
            tool.definition["skip_if"] = json!("'-idle' in tag");
            plan.tools.push(tool);
        }
        plan.tools.push(plan.nightly(random));
        plan.triggers.push(json!({
            "name": "daily", "cron": "59 11 * * *", "catch_up": "all", "invokes": "nightly",
            "overlap": random.choice(["queue", "allow"]),
            "scope": {"tag": "today", "value": format!("{{% raw %}}{VALUE}{{% endraw %}}")},
        }));
        plan.triggers
            .push(json!({"name": "on-order", "event": "order", "invokes": Self::pick(random)}));
        plan
    }

    pub fn pick(random: &mut Rng) -> &'static str {
        let choices = if one_in(random, 3) { INNER } else { OUTER };
        choices[random.usize(..choices.len())]
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The path and the text of each file.
    pub fn files(&self) -> Vec<(String, String)> {
        let lookup = json!({
            "scope_keys": ["tag", "value"], "database": "data.db", "returns": "value",
            "query": "SELECT :tag || :value",
        });
        let compile = json!({
            "sources": ["source"], "generates": ["compiled"], "lock": "compiler", "script": "cat source > compiled",
        });
        let assemble = json!({"sources": ["job"], "steps": ["compile"]});
        let settings = json!({
            "notes_dir": "notes", "approval_expiry": "365d", "dotenv": [".env"], "include": ["package.json"],
            "env": {"PATH": "{{ env.TOOLS_WORKSPACE_DIR }}/bin:{{ env.PATH }}"},
            "secrets": {"PASS": {"command": ["cat", "vault"]}}, "computed": {"drawn": "echo $$-$RANDOM"},
        });
        let mut package = json!({"scripts": {}});
        if self.tool("setup").unwrap().definition["extends"] == "setup" {
            package["scripts"]["setup"] = json!("sh job setup");
        }
        let mut files = vec![
            ("tools.yaml".to_owned(), settings.to_string()),
            ("tools.d/lookup.yaml".to_owned(), lookup.to_string()),
            ("tools.d/compile.yaml".to_owned(), compile.to_string()),
            ("tools.d/assemble.yaml".to_owned(), assemble.to_string()),
            ("source".to_owned(), "first".to_owned()),
            ("package.json".to_owned(), package.to_string()),
            (".env".to_owned(), "PLACE=here\nPASS=stale-value".to_owned()),
            ("vault".to_owned(), SECRET.to_owned()),
        ];
        for tool in &self.tools {
            let path = format!("tools.d/{}.yaml", tool.name);
            files.push((path, tool.definition.to_string()));
        }
        for trigger in &self.triggers {
            let path = format!("triggers.d/{}.yaml", trigger["name"].as_str().unwrap());
            files.push((path, trigger.to_string()));
        }
        files
    }

    /// The tool of the schedule. Its tag is a date, so the marks say which day a slot ran for.
    fn nightly(&self, random: &mut Rng) -> Tool {
        let callee = Self::pick(random);
        Tool {
            name: "nightly",
            definition: json!({
                "scope_keys": ["tag", "value"], "steps": [callee],
                "input_schema": {"properties": {"tag": {"type": "string", "format": "date"}}},
            }),
            jobs: self.tool(callee).unwrap().jobs.clone(),
            ..Tool::default()
        }
    }

    fn workflow(&self, name: &'static str, callees: &[&str], random: &mut Rng) -> Tool {
        let mut tool = Tool {
            name,
            definition: json!({"scope_keys": ["tag", "value"]}),
            ..Tool::default()
        };
        let mut deps = Vec::new();
        let mut steps = Vec::new();
        if random.bool() {
            deps.push(if random.bool() { "setup" } else { "set*" });
            tool.jobs.insert("setup".into());
        }
        if random.bool() {
            deps.push(if callees.is_empty() {
                "assemble"
            } else {
                "compile"
            });
        }
        for &callee in callees {
            match random.u8(..4) {
                0 => deps.push(callee),
                1 => steps.push(json!({"tool": callee})),
                _ => continue,
            }
            tool.jobs.extend(self.tool(callee).unwrap().jobs.clone());
        }
        for number in 0..random.u8(1..=3) {
            steps.push(tool.step(&format!("work{number}"), random));
        }
        random.shuffle(&mut steps);
        for step in &mut steps {
            if one_in(random, 3) {
                step["needs"] = json!(["read"]);
            }
            if one_in(random, 4) {
                step["on_failure"] = json!("continue");
            }
        }
        steps.insert(0, json!({"id": "read", "tool": "lookup"}));
        tool.definition["steps"] = json!(steps);
        if !deps.is_empty() {
            tool.definition["deps"] = json!(deps);
        }
        if random.bool() {
            tool.lock = random.choice(["red", "blue"]);
            tool.definition["lock"] = json!(tool.lock);
        }
        if random.bool() {
            tool.has_secret = true;
            tool.definition["secrets"] = json!(["PASS"]);
        }
        if random.bool() {
            tool.definition["env"] = json!({"DRAWN": "{{ vars.drawn }}"});
        }
        if one_in(random, 3) {
            tool.can_be_blocked = true;
            tool.definition["preconditions"] = json!([{"script": "[[ $ARG_TAG != *-blocked ]]"}]);
        }
        if !one_in(random, 3) {
            tool.add_finally(random);
        }
        tool
    }
}

impl Tool {
    fn step(&mut self, id: &str, random: &mut Rng) -> Value {
        let job = format!("{}.{id}", self.name);
        let command = ["sh", "job", &job, "{{ steps.read }}", habits(random)];
        let mut step = json!({"id": id, "command": command});
        if one_in(random, 4) {
            step["runs_on"] = json!({"wrap": ["nice"]});
        }
        if one_in(random, 5) {
            step["approval"] = json!("confirm");
            self.asking.push(job.clone());
        }
        if one_in(random, 4) {
            step["for_each"] = json!(["a", "b"]);
            step["parallel"] = json!(random.u8(1..=2));
            self.jobs.extend([format!("{job}.a"), format!("{job}.b")]);
        } else {
            self.jobs.insert(job);
        }
        step
    }

    fn add_finally(&mut self, random: &mut Rng) {
        self.cleanup_names_stage = random.bool();
        let value = "{{ steps.read if status.read == 'completed' else tag ~ value }}";
        let mut steps = Vec::new();
        for number in 0..random.u8(1..=2) {
            let id = format!("tidy{number}");
            let job = format!("{}.{id}", self.name);
            let habit = if one_in(random, 6) { "holds" } else { "plain" };
            let mut step = json!({"id": id, "command": ["sh", "job", job, value, habit]});
            if self.cleanup_names_stage {
                step["env"] = json!({"STAGE": "{{ env.STAGE }}"});
            }
            steps.push(step);
            self.cleanups.push(job);
        }
        self.definition["finally"] = json!(steps);
    }
}

fn setup(random: &mut Rng) -> Tool {
    let habits = habits(random);
    let mut tool = Tool {
        name: "setup",
        definition: json!({"scope_keys": ["tag", "value"]}),
        ..Tool::default()
    };
    if random.bool() {
        tool.definition["extends"] = json!("setup");
        tool.definition["env"] = json!({"HABITS": habits});
    } else {
        tool.definition["command"] = json!(["sh", "job", "setup", "{{ tag }}{{ value }}", habits]);
    }
    if random.bool() {
        tool.lock = Some("cache");
        tool.definition["lock"] = json!(tool.lock);
    }
    if one_in(random, 8) {
        tool.definition["approval"] = json!("confirm");
        tool.asking.push("setup".into());
    }
    tool
}

fn habits(random: &mut Rng) -> &'static str {
    match random.u8(..12) {
        0..=2 => "holds",
        3..=4 => "flaky",
        5 => "holds,flaky",
        _ => "plain",
    }
}
