//! The manual is true: its examples run, its links lead somewhere, and the README lists every page.
//!
//! Each page starts in a fresh workspace, unless it runs `tools init` itself. A `yaml` block whose first line is `# PATH` is
//! written to that path. In a `console` block, `$ ` starts a command, and `...` in its output stands for any text.

use std::path::{Path, PathBuf};

use crate::support::{Scratch, repository};

fn markdown_files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(markdown_files_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            files.push(path);
        }
    }
    files
}

fn pages() -> Vec<PathBuf> {
    let mut pages = markdown_files_under(&repository().join("docs"));
    pages.push(repository().join("README.md"));
    pages.push(repository().join("CHANGELOG.md"));
    pages
}

/// Gives the language and the body of each block of code.
fn fenced_blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("\n```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap_or((block, "")))
}

/// Gives the text outside the blocks of code, in which a `#` may start a comment instead of a heading.
fn prose_of(page: &Path) -> String {
    let text = std::fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).collect()
}

/// Gives the targets of a page's links, except those on the web.
fn local_links(page: &Path) -> Vec<String> {
    prose_of(page)
        .split("](")
        .skip(1)
        .filter_map(|rest| rest.split(')').next())
        .filter(|link| !link.contains("://"))
        .map(String::from)
        .collect()
}

/// Gives the anchor that GitHub makes for each of a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    prose_of(page)
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(|heading| {
            heading
                .trim_start_matches(['#', ' '])
                .to_lowercase()
                .replace(' ', "-")
                .replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
        })
        .collect()
}

fn matches(pattern: &str, text: &str) -> bool {
    // Columns are as wide as what is in them, so the amount of blank space does not count.
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let pattern = squeeze(pattern);
    let text = squeeze(text);

    let parts: Vec<&str> = pattern.split("...").map(str::trim).collect();
    let [first, middle @ .., last] = &parts[..] else {
        return pattern == text;
    };
    let rest = middle.iter().fold(text.strip_prefix(first), |rest, part| {
        Some(rest?.split_once(part)?.1)
    });
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// Gives the path that the first line of a `yaml` block names, if it names one.
fn path_of_example(body: &str) -> Option<&str> {
    let path = body.lines().next()?.strip_prefix("# ")?;
    path.ends_with(".yaml").then_some(path)
}

/// Runs a page's examples, adds to `faults` each that goes wrong, and gives how many commands ran.
fn run_examples(page: &Path, faults: &mut Vec<String>) -> usize {
    let text = std::fs::read_to_string(page).unwrap();
    let scratch = if text.contains("\n$ tools init") {
        Scratch::bare("work")
    } else {
        Scratch::with_builtins()
    };

    let mut commands = 0;
    let mut needs_sandbox = false;

    for (language, body) in fenced_blocks(&text) {
        if let ("yaml", Some(path)) = (language, path_of_example(body)) {
            scratch.write(path, format!("{body}\n"));
            needs_sandbox = body.contains("\ntrust_level: sandboxed");
        }
        // Only Linux has the sandbox, so elsewhere the commands that follow a sandboxed tool are not run.
        if language != "console" || (needs_sandbox && !cfg!(target_os = "linux")) {
            continue;
        }
        for example in format!("\n{body}").split("\n$ ").skip(1) {
            let example = example.replace("\\\n", "");
            let (command, expected) = example.split_once('\n').unwrap_or((&example, ""));
            let output = scratch.shell(&format!("exec 2>&1; {command}"));
            commands += 1;
            if !matches(expected, &output.stdout) {
                faults.push(format!(
                    "{}: `{command}` printed\n{}\ninstead of\n{expected}",
                    page.display(),
                    output.stdout
                ));
            }
        }
    }

    let validation = scratch.run(&["validate"]);
    if validation.code != Some(0) {
        faults.push(format!(
            "{}: its files are not valid:\n{}",
            page.display(),
            validation.stdout
        ));
    }
    commands
}

#[test]
fn the_examples_run_as_shown() {
    let mut faults = Vec::new();
    let commands: usize = pages()
        .iter()
        .map(|page| run_examples(page, &mut faults))
        .sum();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert!(commands > 100, "only {commands} examples were found");
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let command = readme
        .lines()
        .find_map(|line| line.strip_prefix("cargo run -- "))
        .unwrap()
        .split('#')
        .next()
        .unwrap();
    let shown = fenced_blocks(&readme)
        .find(|(language, _)| *language == "text")
        .unwrap()
        .1;
    let mut scratch = Scratch::new();
    let state = scratch.path("state");
    scratch
        .set("TOOLS_STATE_DIR", state.display())
        .set("TOOLS_HOME", repository().display());
    let output = scratch
        .run(&command.split_whitespace().collect::<Vec<_>>())
        .success();
    assert!(
        matches(shown, &(output.stdout.clone() + &output.stderr)),
        "{output:#?}"
    );
}

#[test]
fn links_lead_to_files_and_headings() {
    for page in pages() {
        for link in local_links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.parent().unwrap().join(file)
            };
            assert!(target.exists(), "{}: {link}", page.display());

            if !anchor.is_empty() {
                // Of two headings with one anchor, a link reaches only the first.
                let headings = anchors(&target).iter().filter(|a| *a == anchor).count();
                assert_eq!(headings, 1, "{}: {link}", page.display());
            }
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let linked: Vec<PathBuf> = local_links(&repository().join("README.md"))
        .iter()
        .map(|link| repository().join(link))
        .collect();
    for page in markdown_files_under(&repository().join("docs")) {
        assert!(linked.contains(&page), "{}", page.display());
    }
}

#[test]
fn every_command_has_a_man_page() {
    let scratch = Scratch::bare("work");
    scratch.run(&["man", "pages"]).success();
    assert!(scratch.read("pages/tools-runs-logs.1").contains("follow"));
    assert!(
        scratch
            .read("pages/tools.1")
            .starts_with(&scratch.run(&["man"]).success().stdout[..40])
    );
    scratch
        .run(&["man", "--markdown"])
        .success()
        .stdout_has("## tools runs logs");
}
