//! `env` in the settings and in templates, and `run --var`.

use crate::support::Scratch;

#[test]
fn the_settings_give_every_command_variables_and_a_tool_builds_on_them() {
    let mut scratch = Scratch::new();
    scratch.set("WHO", "ada").set("GONE", "here");
    scratch.settings(
        "vars: {n: 1}\nenv: {PATH: './bin:{{ env.PATH }}', A: '{{ env.WHO }}{{ vars.n }}', B: b, GONE: '{{ none }}'}",
    );
    scratch
        .write("bin/mine", "#!/bin/sh\necho \"$A $B ${GONE-unset} $1\"")
        .shell("chmod +x bin/mine")
        .success();
    let own = "requires: [mine]\nenv: {B: '{{ env.B }}+'}\ncommand: [mine, \"{{ env.NOPE | default('-') }}\"]";
    scratch
        .tool("t", own)
        .run(&["validate", "--strict"])
        .success();
    scratch.run(&["run", "t"]).prints("ada1 b+ unset -\n");
    scratch
        .run(&["run", "t", "--var", "n=2"])
        .prints("ada2 b+ unset -\n");
    scratch
        .run(&["run", "--dry-run", "t"])
        .stdout_has("./bin:{{ env.PATH }}");

    scratch
        .settings("env: {A: '{{ env.NOPE }}'}")
        .tool("t", "script: echo");
    scratch.run(&["run", "t"]).fails(
        1,
        "env A in tools.yaml: template: `env.NOPE` is not defined",
    );
}

#[test]
fn a_parameter_named_env_wins_but_a_stray_one_cannot_forge_a_variable() {
    let mut scratch = Scratch::new();
    scratch
        .set("WHO", "ada")
        .tool("own", "scope_keys: [env]\ncommand: [echo, '{{ env }}']");
    scratch
        .run(&["run", "own", "--env", "prod"])
        .prints("prod\n");
    let open = "input_schema: {additionalProperties: true}";
    scratch.tool("open", &format!("{open}\ncommand: [echo, '{{{{ env }}}}']"));
    scratch
        .run(&["run", "open", "--input", "{env: prod}"])
        .prints("prod\n");
    scratch.tool(
        "open",
        &format!("{open}\ncommand: [echo, '{{{{ env.WHO }}}}']"),
    );
    scratch
        .run(&["run", "open", "--input", "{env: {WHO: eve}}"])
        .prints("ada\n");
    scratch
        .tool("whole", "command: [echo, '{{ env }}']")
        .run(&["validate"])
        .exits(1)
        .stdout_has("env.NAME");
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandboxed_tool_sees_only_the_path() {
    let mut scratch = Scratch::new();
    scratch
        .set("WHO", "ada")
        .settings("env: {A: '{{ env.WHO }}'}");
    let seen = "{{ env.WHO is defined }} {{ env.A is defined }} {{ env.PATH is defined }}";
    scratch.tool(
        "inner",
        &format!("env: {{SEEN: '{seen}'}}\nscript: echo \"$SEEN ${{A-unset}}\""),
    );
    scratch.tool("boxed", "trust_level: sandboxed\nsteps: [inner]");
    scratch
        .run(&["run", "inner"])
        .prints("true true true ada\n");
    scratch
        .run(&["run", "boxed"])
        .stdout_has("false false true unset");
}

#[test]
fn a_shell_variable_in_env_gets_a_warning() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "env: {PATH: './bin:$PATH', PRICE: $5, X: $PATHS}\nscript: echo",
    );
    let report = scratch
        .run(&["validate"])
        .success()
        .stdout_has("$PATH is not expanded");
    assert_eq!(
        report
            .stdout_has("{{ env.PATH }}")
            .stdout
            .matches("warning:")
            .count(),
        1
    );
}

#[test]
fn a_var_holds_for_the_whole_tree_also_after_parking_and_in_a_retry() {
    let scratch = Scratch::new();
    scratch
        .settings("vars: {loud: true}")
        .write(".env", "KEY=hunter2-hunter2");
    let say = "command: [echo, \"{{ vars.to }}{{ '!' if vars.loud }}\"]";
    scratch.tool(
        "say",
        &format!("approval: confirm\nsecrets: [KEY]\nrequires_vars: {{to: a name}}\n{say}"),
    );
    scratch
        .tool("all", "steps: [say]")
        .run(&["run", "all"])
        .fails(1, "needs the setting vars.to");
    scratch
        .run(&["run", "all", "--var", "to=a=b", "--var=loud=false"])
        .exits(4);
    let runs = scratch.runs();
    let id = runs[0]["cid"].as_str().unwrap();
    assert!(
        !scratch
            .run(&["approve", id])
            .success()
            .stdout_has("a=b")
            .stdout
            .contains('!')
    );
    scratch
        .run(&["runs", "retry", id, "--yes"])
        .success()
        .stdout_has("a=b");

    for (assignment, error) in [
        ("lod=1", "`lod` is not in `vars`"),
        ("loud=maybe", "maybe"),
        ("loud", "needs a name and a value"),
        ("to=hunter2-hunter2", "holds a secret"),
    ] {
        scratch
            .run(&["run", "all", "--var", assignment])
            .fails(2, error);
    }
    scratch.tool("own", "scope_keys: [var]\nscript: echo \"$ARG_VAR\"");
    scratch.run(&["run", "own", "--var", "x"]).prints("x\n");
}
