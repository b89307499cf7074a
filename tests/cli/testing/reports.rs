//! Which tests `tools test` picks, and how it reports them.

use serde_json::json;

use super::{shows, workspace};
use crate::support::{Scratch, column};

fn with_tests() -> Scratch {
    let scratch = workspace();
    scratch.write("tests.d/db/good.yaml", "{tool: dump, mocks: {dump: }}");
    scratch.write(
        "tests.d/bad.yml",
        "name: a <b> & \"c\"\ntool: dump\nmocks: {dump: {output: \"same\\n\\e[2J\\n::error::x\"}}\nexpect:\n  output: \"same\\nother\"\n---\ntool: [",
    );
    scratch
}

#[test]
fn every_format_tells_the_same() {
    let scratch = with_tests();
    let report = scratch.run(&["test", "--json"]).exits(1).json();
    assert_eq!(
        (&report["passed"], &report["failed"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(
        column(report["tests"].as_array().unwrap(), "name"),
        ["bad: a <b> & \"c\"", "bad #2", "db/good"]
    );
    let finding = &report["tests"][0]["findings"][0];
    assert_eq!(
        (&finding["line"], &finding["expected"]),
        (&json!(5), &json!("same\nother"))
    );

    shows(
        scratch.run(&["test"]).exits(1),
        &["same same other | \\x1b[2J", "3 tests: 1 passed, 2 failed"],
    );
    let github = scratch.run(&["test", "--format", "github"]).exits(1).stdout;
    assert!(
        github.starts_with("::error file=tests.d/bad.yml,line=5,col=3::")
            && github.lines().count() == 3,
        "{github}"
    );
    shows(
        scratch.run(&["test", "--format", "junit"]).exits(1),
        &[
            r#"<testsuites name="tools test" tests="3" failures="2""#,
            r#"name="bad: a &lt;b&gt; &amp; &quot;c&quot;""#,
            r#"<failure message="the output of dump differs">"#,
            "other | \\x1b[2J &gt; ::error::x",
        ],
    );
}

#[test]
fn tests_are_picked_by_name_and_none_is_a_failure() {
    let scratch = with_tests();
    for name in ["db", "db/good", "tests.d/db/", "./tests.d/db/good.yaml"] {
        scratch
            .run(&["test", name])
            .prints("ok    db/good\n1 test: 1 passed, 0 failed\n");
    }
    scratch
        .run(&["test", "dump"])
        .exits(1)
        .stdout_has("2 tests");
    scratch
        .run(&["test", "db/god"])
        .fails(2, "did you mean `db/good`");
    workspace()
        .run(&["test"])
        .fails(1, "there are no tests in tests.d");
    workspace()
        .write("tests.d/empty.yaml", "")
        .run(&["test"])
        .exits(1)
        .stdout_has("holds no test");
}

#[test]
fn validate_warns_of_a_broken_test() {
    let scratch = workspace();
    scratch
        .write("tests.d/a.yaml", "tool: bakup")
        .write("tests.d/b.yaml", "tool: dump");
    shows(
        scratch.run(&["validate"]).success(),
        &["a.yaml:1:7: warning: there is no tool named bakup"],
    );
    scratch
        .run(&["validate", "--strict", "tests.d/a.yaml"])
        .exits(1);
    scratch
        .run(&["validate", "--strict", "tests.d/b.yaml"])
        .success();
}
