//! The page in real browsers. The scenes are in `tests/page/`, with the checks of its code.

use crate::support::{Output, Scratch, binary, repository};

fn npm_run(script: &str, browser: &str) {
    let scratch = Scratch::new();
    let mut npm = scratch.program("npm");
    npm.env("PATH", std::env::var("PATH").unwrap())
        .env("TOOLS_TEST_BINARY", binary())
        .env("TOOLS_TEST_BROWSER", browser)
        .current_dir(repository().join("tests/page"));
    let Output {
        code,
        stdout,
        stderr,
        ..
    } = Output::of(npm.args(["run", "--no-update-notifier", script]));
    assert_eq!(code, Some(0), "{stdout}{stderr}");
}

#[test]
#[ignore = "needs node and .ci/setup/page.sh"]
fn every_scene_plays_in_chromium() {
    npm_run("test", "chromium");
}

#[test]
#[ignore = "needs node and .ci/setup/page.sh"]
fn every_scene_plays_in_firefox() {
    npm_run("test", "firefox");
}

#[test]
#[ignore = "needs node and .ci/setup/page.sh"]
fn the_pages_types_lints_and_format_hold() {
    npm_run("check", "");
}
