//! The manual is true: its examples run, its links lead somewhere, and its reference is current.
//!
//! Each page starts in a fresh workspace, unless it runs `tools init` itself. A `yaml` block whose first line is `# PATH` is
//! written to that path. In a `console` block, `$ ` starts a command, and `...` in its output stands for any text.

use std::path::{Path, PathBuf};

use crate::support::{Scratch, repository};

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)))
        .collect()
}

fn fenced_blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("\n```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap_or((block, "")))
}

fn matches(pattern: &str, text: &str) -> bool {
    // Columns are as wide as what is in them, so the amount of blank space does not count.
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (pattern, text) = (squeeze(pattern), squeeze(text));
    let parts: Vec<&str> = pattern.split("...").map(str::trim).collect();
    let [first, middle @ .., last] = &parts[..] else {
        return pattern == text;
    };
    let rest = middle.iter().fold(text.strip_prefix(first), |rest, part| {
        Some(rest?.split_once(part)?.1)
    });
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// Gives how many commands ran, and adds to `faults`.
fn run_examples(page: &Path, faults: &mut Vec<String>) -> usize {
    let (text, mut commands) = (std::fs::read_to_string(page).unwrap(), 0);
    let scratch = if text.contains("\n$ tools init") {
        Scratch::bare("work")
    } else {
        Scratch::with_builtins()
    };
    let mut shows_a_mistake = false;
    for (language, body) in fenced_blocks(&text) {
        let file = body
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# "))
            .filter(|name| name.ends_with(".yaml"));
        if let ("yaml", Some(file)) = (language, file) {
            scratch.write(file, format!("{body}\n"));
        }
        for example in format!("\n{body}")
            .split("\n$ ")
            .skip(1)
            .filter(|_| language == "console")
        {
            let example = example.replace("\\\n", "");
            let (command, expected) = example.split_once('\n').unwrap_or((&example, ""));
            let output = scratch.shell(&format!("exec 2>&1; {command}"));
            shows_a_mistake |= command.starts_with("tools validate") && output.code == Some(1);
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
    if validation.code != Some(0) && !shows_a_mistake {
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
    assert!(commands > 20, "only {commands} examples were found");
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
        let text = std::fs::read_to_string(&page).unwrap();
        let prose: String = text.split("\n```").step_by(2).collect();
        for link in prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.parent().unwrap().join(file)
            };
            assert!(target.exists(), "{}: {link}", page.display());
            if !anchor.is_empty() {
                let slug = |heading: &str| {
                    heading
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(' ', "-")
                        .replace(['`', ',', ':'], "")
                };
                let headings = std::fs::read_to_string(target).unwrap();
                assert!(
                    headings
                        .lines()
                        .any(|line| line.starts_with('#') && slug(line) == anchor),
                    "{}: {link}",
                    page.display()
                );
            }
        }
    }
}

#[test]
fn the_command_reference_is_current() {
    let written = std::fs::read_to_string(repository().join("docs/commands.md")).unwrap();
    let made = Scratch::new().run(&["man", "--markdown"]).success().stdout;
    assert!(
        written == made,
        "run: cargo run -- man --markdown > docs/commands.md"
    );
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
}
