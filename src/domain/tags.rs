//! Tags, as Obsidian and Logseq write them.

use std::collections::HashSet;

use super::markdown;

/// How far the end of a `#[[tag]]` is looked for.
const LONGEST_TAG_BYTES: usize = 256;

/// The given tags, then the `#tags` in the text outside its comments: in lower case, without `#`, once each.
pub fn collect<'a>(given: impl IntoIterator<Item = &'a str>, text: &str) -> Vec<String> {
    let prose = if text.contains('#') {
        markdown::without_code(&markdown::split_comments(text).0)
    } else {
        String::new()
    };
    let mut tags = Vec::new();
    let mut seen = HashSet::new();
    for tag in given
        .into_iter()
        .map(normalize)
        .chain(in_prose(&prose).map(normalize))
    {
        if !tag.is_empty() && seen.insert(tag.clone()) {
            tags.push(tag);
        }
    }
    tags
}

/// The tags in a text, with those inside emphasis, brackets or quotes, on which note apps differ. A link's fragment is
/// still no tag.
pub fn collect_generously(text: &str) -> Vec<String> {
    let prose = markdown::without_code(text)
        .replace("](#", " ")
        .replace("[[#", " ");
    let bare = prose
        .replace(
            |letter| "*~=()[]{}<>|,;.:!?\"'“”‘’«»。，、；：！？（）「」…—".contains(letter),
            " ",
        )
        .replace("_#", " #");
    in_prose(&bare)
        .map(|tag| normalize(tag.trim_end_matches('_')))
        .collect()
}

pub fn normalize(tag: &str) -> String {
    tag.trim()
        .trim_start_matches(['#', '['])
        .trim_end_matches(']')
        .to_lowercase()
}

/// Whether `tag` is `wanted` or one below it, as `work/hiring` is below `work`.
pub fn is_within(tag: &str, wanted: &str) -> bool {
    normalize(tag)
        .strip_prefix(&normalize(wanted))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A heading is no tag, and neither is a link's fragment or a number such as `#12`.
fn in_prose(prose: &str) -> impl Iterator<Item = &str> {
    prose.lines().flat_map(|line| {
        let starts_word = |at: usize| {
            line[..at]
                .chars()
                .next_back()
                .is_none_or(char::is_whitespace)
        };
        line.match_indices('#')
            .filter(move |(at, _)| starts_word(*at))
            .filter_map(|(at, _)| tag_at(&line[at + 1..]))
    })
}

fn tag_at(rest: &str) -> Option<&str> {
    if let Some(bracketed) = rest.strip_prefix("[[") {
        let bracketed = &bracketed[..bracketed.floor_char_boundary(LONGEST_TAG_BYTES)];
        return bracketed.split_once("]]").map(|(tag, _)| tag);
    }
    let is_accent = |c: char| ('\u{300}'..='\u{36f}').contains(&c);
    let end =
        rest.find(|c: char| !c.is_alphanumeric() && !is_accent(c) && !matches!(c, '_' | '-' | '/'));
    let tag = rest[..end.unwrap_or(rest.len())].trim_end_matches(['-', '/']);
    tag.contains(char::is_alphabetic).then_some(tag)
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_tags_only_where_a_note_app_would() {
        let text = "# Title\n#Work, then #work/café. See http://a/#top, [x](#top), bug #12, `a #code`\n\
                    ```\n#include\n```\n- #[[Deep Work]]";
        assert_eq!(
            super::collect(["#Home", " "], text),
            ["home", "work", "work/café", "deep work"]
        );
    }
}
