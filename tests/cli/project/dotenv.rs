//! `dotenv` files, and the secrets in them.

use crate::support::Scratch;

#[test]
fn a_later_file_wins_the_caller_wins_over_all_and_nothing_is_masked() {
    let mut scratch = Scratch::new();
    scratch
        .set("HOST", "callers")
        .settings("dotenv: [.env, missing, .env.local]\nenv: {E: '{{ env.DB }}!'}");
    scratch.write(".env", "\u{feff}DB=development\r\nexport DB\r\nHOST=file\r\nPORT=1\r\nURL=\"$HOST/${DB}\\$\"\r\nRAW='${DB}'\r\n");
    scratch
        .write(".env.local", "PORT=${PORT}2${NONE:-3}")
        .write("own.env", "DB=own");
    let script = "script: echo $DB $PORT $URL $RAW $HOST $E";
    scratch
        .tool("plain", script)
        .tool("own", &format!("dotenv: own.env\nsteps: [{{{script}}}]"));
    let expected = "development 123 callers/development$ ${DB} callers development!\n";
    assert_eq!(scratch.json(&["run", "plain"])["output"], expected);
    assert_eq!(
        scratch.json(&["run", "own"])["output"],
        "own 123 callers/development$ ${DB} callers own!\n"
    );

    scratch.write(".env.local", "\nA=${NONE:?set it}");
    scratch
        .run(&["run", "plain"])
        .fails(1, "A on line 2 of .env.local: NONE is not set: set it");
}

#[test]
fn a_secret_is_never_handed_out_and_neither_is_what_is_made_of_it() {
    let scratch = Scratch::new();
    scratch.settings("dotenv: [.env.local]");
    scratch.write(
        ".env.local",
        "TOKEN=pa$$word\nURL=db://${TOKEN}@x\nOPENAI_API_KEY=sk-12345\nLATER=later-1",
    );
    let script = "script: echo \"${TOKEN-none} ${URL-none} ${OPENAI_API_KEY-none} ${LATER-none}\"";
    scratch
        .tool("other", script)
        .tool("owner", &format!("secrets: [TOKEN]\n{script}"));
    scratch
        .run(&["run", "other"])
        .prints("none none none later-1\n");
    scratch
        .run(&["run", "owner"])
        .prints("pa$$word db://pa$$word@x none later-1\n");
    let recorded = scratch.json(&["run", "owner"]);
    assert_eq!(
        recorded["output"],
        "[secret:TOKEN] db://[secret:TOKEN]@x none later-1\n"
    );

    // A variable is a secret from the moment that a file says so, even a file with a mistake in it.
    scratch.tool("new", "secrets:\n- LATER\nscript: [");
    scratch
        .run(&["run", "other"])
        .prints("none none none none\n");
}

#[test]
fn a_secret_in_a_tools_own_file_is_filled_in_and_masked() {
    let scratch = Scratch::new();
    scratch.write("db.env", "USER_NAME=ada\nURL=db://${USER_NAME}:pw@x");
    scratch.tool(
        "t",
        "dotenv: db.env\nsecrets: [URL]\nscript: test $URL = db://ada:pw@x; echo $URL $USER_NAME",
    );
    assert_eq!(scratch.json(&["run", "t"])["output"], "[secret:URL] ada\n");
}

#[test]
fn a_changed_value_keeps_a_tool_from_being_skipped() {
    let scratch = Scratch::new();
    scratch.settings("dotenv: [.env]").write("in", "");
    scratch.tool("inner", "dotenv: inner.env\nscript: echo");
    scratch.tool(
        "t",
        "sources: [in]\ndotenv: own.env\nsteps: [inner, {script: echo}]",
    );
    let run = || scratch.json(&["run", "t"])["status"].clone();
    assert_eq!([run(), run()], ["completed", "skipped"]);
    for (file, name) in [(".env", "A"), ("own.env", "B"), ("inner.env", "C")] {
        scratch.write(file, format!("{name}=1"));
        assert_eq!([run(), run()], ["completed", "skipped"], "{file}");
    }
}

#[test]
fn an_env_entry_reads_the_ones_above_it() {
    let mut scratch = Scratch::new();
    scratch
        .set("A", "caller")
        .settings("env: {Z: z, Y: '{{ env.Z }}y'}");
    scratch.tool(
        "t",
        "env: {X: '{{ env.Y }}x', B: '{{ env.A }}', A: '{{ env.X }}a'}\nsteps: [{env: {A: '{{ env.A }}!'}, script: echo $A $B}]",
    );
    assert_eq!(scratch.json(&["run", "t"])["output"], "zyxa! caller\n");
}
