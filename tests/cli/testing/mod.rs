//! `tools test`.

mod agents;
mod mocks;
mod recording;
mod reports;
mod shipped;
mod surroundings;
mod triggers;

use crate::support::{Output, Scratch, dedent};

/// Every command leaves the file `ran`.
fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.tool(
        "backup",
        r#"
        scope_keys: [date]
        steps:
          - {tool: dump}
          - {tool: copy, for_each: [a, b, c], parallel: 3, with: {file: "{{ steps.dump }}", host: "{{ item }}"}}
        "#,
    );
    scratch.tool(
        "dump",
        "{script: touch ran, secrets: [DB_PASSWORD], requires: [no-such-program], timeout: 2h}",
    );
    scratch.tool(
        "copy",
        "{scope_keys: [file, host], retry: {attempts: 3, delay: 1h}, command: [touch, ran, '{{ file }}']}",
    );
    scratch.tool("wipe", "{risk: destructive-local, script: touch ran}");
    scratch
}

const BACKUP: &str = "tool: backup\ninput: {date: 2026-03-20}\n";

impl Scratch {
    /// Runs `yaml` as the workspace's only test.
    fn try_test(&self, yaml: &str) -> Output {
        self.write("tests.d/it.yaml", dedent(yaml))
            .run(&["test", "--strict"])
    }

    #[track_caller]
    fn passes(&self, yaml: &str) {
        self.try_test(yaml).success();
    }

    /// Expects the test to fail with each of `words` in its report, ignoring blank space.
    #[track_caller]
    fn fails_with(&self, yaml: &str, words: &[&str]) {
        shows(self.try_test(yaml).exits(1), words);
    }
}

#[track_caller]
fn shows(output: Output, words: &[&str]) {
    let squeezed = output
        .stdout
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for words in words {
        assert!(
            squeezed.contains(words),
            "no {words:?} in\n{}",
            output.stdout
        );
    }
}
