//! Links, images and references to blocks.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{between, item, without_code};

const UUID: &str = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
/// What stands in round brackets after a link's label. It may hold one more pair.
const TARGET: &str = r"\((?:[^()\n]|\([^()\n]*\))*\)";

fn pattern(written: &str) -> Regex {
    Regex::new(written).expect("the patterns in this file are sound")
}

/// Logseq's `((id))`, perhaps embedded, and Obsidian's `![[Page#^id]]`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"\{{\{{embed \(\(({UUID})\)\) ?\}}\}}|\(\(({UUID})\)\)|!?\[\[([^\[\]|#\n]*)#\^([0-9A-Za-z-]+)\]\]"
    ))
});
static MEDIA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"!\[[^\[\]\n]*\]{TARGET}(?:\{{:[^}}\n]*\}})?|!\[\[[^\[\]\n]*\]\]|\{{\{{(?:video|youtube|tweet)[^}}\n]*\}}\}}|(?m: \^[0-9A-Za-z-]+$)"
    ))
});
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"\[([^\[\]\n]*)\]{TARGET}|\[\[[^\[\]|\n]*\|([^\[\]\n]*)\]\]"
    ))
});
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"<?https?://(?:www\.)?([^ \t\n/?#>)]*[^ \t\n/?#>).,;:])(?:[/?#](?:[^ \t\n>)]*[^ \t\n>).,;:])?)?>?",
    )
});

/// Replaces the matches of `pattern`, but only if `text` holds one of `signs`. Most notes have no link, and the
/// patterns take time to build.
fn replace<'a>(
    text: &'a str,
    signs: &[&str],
    pattern: &LazyLock<Regex>,
    with: impl regex::Replacer,
) -> Cow<'a, str> {
    if signs.iter().any(|sign| text.contains(sign)) {
        pattern.replace_all(text, with)
    } else {
        Cow::Borrowed(text)
    }
}

/// The names of the pages that `[[links]]` outside code lead to.
pub fn links(text: &str) -> Vec<String> {
    let prose = without_code(text);
    let mut names = Vec::new();
    for link in between(&prose, "[[", "]]") {
        let opened = prose[link].trim_end_matches(']');
        let inner = opened.rsplit("[[").next().unwrap_or_default();
        let page = inner.split(['|', '#']).next().unwrap_or(inner);
        names.push(page.trim().to_owned());
    }
    names
}

/// Replaces each link with its label, and each bare address with its site. Images and unresolved references are
/// removed.
pub fn without_links(text: &str) -> String {
    let text = without_images(text);
    let text = replace(&text, &["](", "[["], &LABELLED, "$1$2");
    replace(&text, &["://"], &ADDRESS, "$1").into_owned()
}

fn without_images(text: &str) -> String {
    let text = without_references(text);
    replace(&text, &["![", "{{", " ^"], &MEDIA, "").into_owned()
}

pub(super) fn without_references(text: &str) -> Cow<'_, str> {
    replace(text, &["((", "#^"], &REFERENCE, "")
}

/// What is left of a line once all that points elsewhere is gone, labels too.
pub(super) fn own_words(line: &str) -> String {
    let line = without_images(line);
    let line = replace(&line, &["]("], &LABELLED, "");
    replace(&line, &["://"], &ADDRESS, "").into_owned()
}

/// Each reference to a block as it is written, with the block's key. `page` is the name of the text's own page.
pub fn block_references(text: &str, page: &str) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    replace(text, &["((", "#^"], &REFERENCE, |parts: &Captures| {
        let key = match parts.get(1).or(parts.get(2)) {
            Some(id) => id.as_str().to_owned(),
            None if parts[3].is_empty() => block_key(page, &parts[4]),
            None => block_key(&parts[3], &parts[4]),
        };
        found.insert(parts[0].to_owned(), key);
        ""
    });
    found
}

/// The text with each block's own text in place of the references to it.
pub fn with_blocks(text: &str, blocks: &BTreeMap<String, String>) -> String {
    let resolve = |parts: &Captures| {
        blocks
            .get(&parts[0])
            .map_or(parts[0].to_owned(), String::clone)
    };
    replace(text, &["((", "#^"], &REFERENCE, resolve).into_owned()
}

/// The blocks that can be referred to, by their keys, each with its line.
pub fn blocks<'a>(text: &'a str, page: &str) -> BTreeMap<String, &'a str> {
    let mut found = BTreeMap::new();
    let mut block = "";
    for line in text.lines() {
        if let Some(id) = line.trim_start().strip_prefix("id:: ") {
            found.insert(id.trim().to_owned(), block);
        } else if let Some((before, id)) = line.trim_end().rsplit_once(" ^")
            && id
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        {
            found.insert(block_key(page, id), item(before));
        } else if line.trim_start().starts_with("- ") || block.is_empty() {
            block = item(line);
        }
    }
    found
}

fn block_key(page: &str, id: &str) -> String {
    let name = page
        .rsplit('/')
        .next()
        .unwrap_or(page)
        .trim_end_matches(".md");
    format!("{name}#^{id}").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_labels_and_sites_stay() {
        for (text, kept) in [
            (
                "See [the plan](https://a.org/x_(y) \"T\").",
                "See the plan.",
            ),
            (
                "At https://www.a.org/b?c=d, then <http://b.org>.",
                "At a.org, then b.org.",
            ),
            (
                "Met [[People/Ada Lovelace|Ada]] and [[Sam]]. ^a1",
                "Met Ada and [[Sam]].",
            ),
            (
                "![a](b.png){:height 2}![[c.png|30]]((11111111-2222-4333-8444-555555555555))",
                "",
            ),
            ("- [ ] Buy (two) [sic] 2 ^ 3", "- [ ] Buy (two) [sic] 2 ^ 3"),
        ] {
            assert_eq!(without_links(text), kept);
        }
    }
}
