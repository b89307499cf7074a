//! Random edits to a small build. After each, a run must leave what a forced run leaves.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use crate::support::Scratch;

const SEEDS: u64 = 4;
const EDITS: usize = 30;

const SOURCES: [&str; 9] = [
    "src/a.js",
    "src/b.jsx",
    "src/deep/c.js",
    "src/vendor/v.js",
    "site/index",
    "site/.htaccess",
    "site/css/x~",
    "v1/notes",
    "v2/notes",
];
const OUTPUTS: [&str; 5] = [
    "out/lib",
    "out/app",
    "out/site/index",
    "out/site/.htaccess",
    "out/site/stray",
];

/// What the edits have chosen. Each has few values, so that old ones often come back.
#[derive(Default)]
struct Choices {
    release: u8,
    flags: u8,
    banner: u8,
    var: u8,
}

fn define(scratch: &Scratch, choices: &Choices) {
    let lib = json!({
        "sources": ["src/**/*.js{,x}", "!src/vendor"], "generates": ["out/lib"], "command": ["bash", "lib.sh"],
    });
    let site = json!({
        "sources": ["site"], "generates": ["out/site"], "script": "rm -rf out/site; mkdir -p out; cp -r site out",
    });
    let app = json!({
        "scope_keys": ["release"], "deps": ["lib"], "context": [{"id": "tag", "script": "cat tag"}],
        "env": {"TAG": "{{ context.tag }}", "VAR": "{{ vars.name }}"}, "sources": ["tools.yaml"], "generates": ["out/app"],
        "script": format!("echo {} $TAG $VAR $ARG_RELEASE | cat - out/lib > out/app", choices.banner),
    });
    // Nothing says what `deploy` writes, so only its key can tell that it is out of date.
    let deploy = json!({
        "scope_keys": ["release"], "deps": ["app", "site"], "sources": ["{{ release }}"],
        "script": "grep -r '' $ARG_RELEASE out | sort > live",
    });
    for (name, tool) in [
        ("lib", lib),
        ("site", site),
        ("app", app),
        ("deploy", deploy),
    ] {
        scratch.tool(name, &tool.to_string());
    }
}

fn edit(scratch: &Scratch, choices: &mut Choices, random: &mut Rng) -> String {
    let value = random.u8(..2);
    let source = SOURCES[random.usize(..SOURCES.len())];
    let output = OUTPUTS[random.usize(..OUTPUTS.len())];
    let choose = |choice: &mut u8, name: &str| {
        *choice ^= 1;
        format!(": {name}")
    };
    let line = match random.u8(..14) {
        0 | 1 => format!("echo {value} > {source}"),
        2 => format!("echo {value} > {source}; touch -t 202001010000 {source}"),
        3 => format!("rm -f {source}"),
        4 => format!("touch {source} {output}"),
        5 => format!("echo {value} > {output}"),
        6 => format!(": > {output}"),
        7 => format!("rm -f {output}"),
        8 => format!("echo {value} > tag"),
        9 => format!("sed -i.old 's/echo ./echo {value}/' lib.sh; tools run lib"),
        10 => choose(&mut choices.release, "the input"),
        11 => choose(&mut choices.flags, "the environment"),
        12 => choose(&mut choices.var, "a var"),
        _ => choose(&mut choices.banner, "a definition"),
    };
    scratch.shell(&line).success();
    define(scratch, choices);
    line
}

/// Runs the build, and gives how many tools were skipped.
fn build(scratch: &mut Scratch, choices: &Choices, flags: &[&str]) -> usize {
    let release = format!("--release=v{}", choices.release + 1);
    let var = format!("--var=name={}", choices.var);
    scratch.set("FLAGS", choices.flags);
    let run = scratch.json(&[&["run", "deploy", &release, &var], flags].concat());
    run.to_string().matches("it is up to date").count()
}

fn outputs(scratch: &Scratch) -> BTreeMap<String, String> {
    let entries = ["out", "live"].map(|it| walkdir::WalkDir::new(scratch.path(it)));
    let mut outputs = BTreeMap::new();
    for entry in entries.into_iter().flatten().flatten() {
        let name = entry.path().strip_prefix(scratch.path("")).unwrap();
        let content = std::fs::read_to_string(entry.path()).unwrap_or_default();
        outputs.insert(name.display().to_string(), content);
    }
    outputs
}

fn project() -> Scratch {
    let scratch = Scratch::new();
    for source in SOURCES
        .iter()
        .chain(&["site/keep", "src/keep.js", "v1/keep", "v2/keep", "tag"])
    {
        scratch.write(source, "0\n");
    }
    let lib = "mkdir -p out; { echo 0; printenv FLAGS; grep -r '' src --exclude-dir=vendor | sort; } > out/lib || true";
    scratch.settings("vars: {name: x}").write("lib.sh", lib);
    define(&scratch, &Choices::default());
    scratch
}

/// The forced runs have a workspace of their own, so that they mend nothing for the other.
#[test]
fn after_any_edit_the_outputs_are_those_of_a_forced_run() {
    let mut skips = 0;
    for seed in 0..SEEDS {
        let mut sides = [&[][..], &["--force"]]
            .map(|flags| (project(), Choices::default(), Rng::with_seed(seed), flags));
        let mut edits = Vec::new();
        for _ in 0..EDITS {
            let [(skipping, line), (forced, _)] =
                sides.each_mut().map(|(scratch, choices, random, flags)| {
                    skips += build(scratch, choices, flags);
                    (outputs(scratch), edit(scratch, choices, random))
                });
            assert_eq!(skipping, forced, "seed {seed}, after {edits:#?}");
            edits.push(line);
        }
    }
    assert!(skips > SEEDS as usize * EDITS, "only {skips} were skipped");
}
