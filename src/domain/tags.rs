//! Tags, as Obsidian and Logseq write them.

/// The given tags, then the `#tags` in the text: in lower case, without `#`, once each.
pub fn collect<'a>(given: impl IntoIterator<Item = &'a str>, text: &'a str) -> Vec<String> {
    let mut tags = Vec::new();
    for tag in given.into_iter().chain(in_text(text)).map(normalize) {
        if !tag.is_empty() && !tags.contains(&tag) {
            tags.push(tag);
        }
    }
    tags
}

pub fn normalize(tag: &str) -> String {
    tag.trim().trim_start_matches(['#', '[']).trim_end_matches(']').to_lowercase()
}

/// Code has no tags, and neither has a heading, a link's fragment or a number such as `#12`.
fn in_text(text: &str) -> impl Iterator<Item = &str> {
    let mut in_fence = false;
    let prose_lines = text.lines().filter(move |line| {
        let start = line.trim_start_matches([' ', '\t', '-', '>']);
        let is_fence = start.starts_with("~~~")
            || (start.starts_with("```") && !start.trim_start_matches('`').contains('`'));
        in_fence ^= is_fence;
        !in_fence && !is_fence
    });
    prose_lines.flat_map(|line| line.split('`').step_by(2)).flat_map(|prose| {
        let starts_word = |at: usize| prose[..at].chars().next_back().is_none_or(char::is_whitespace);
        prose
            .match_indices('#')
            .filter(move |(at, _)| starts_word(*at))
            .filter_map(|(at, _)| tag_at(&prose[at + 1..]))
    })
}

fn tag_at(rest: &str) -> Option<&str> {
    if let Some(bracketed) = rest.strip_prefix("[[") {
        return bracketed.split_once("]]").map(|(tag, _)| tag);
    }
    let is_accent = |c: char| ('\u{300}'..='\u{36f}').contains(&c);
    let end = rest.find(|c: char| !c.is_alphanumeric() && !is_accent(c) && !matches!(c, '_' | '-' | '/'));
    let tag = rest[..end.unwrap_or(rest.len())].trim_end_matches(['-', '/']);
    tag.contains(char::is_alphabetic).then_some(tag)
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_tags_only_where_a_note_app_would() {
        let text = "# Title\n#Work, then #work/café. See http://a/#top, [x](#top), bug #12, `a #code`\n\
                    ```\n#include\n```\n- #[[Deep Work]]";
        assert_eq!(super::collect(["#Home", " "], text), ["home", "work", "work/café", "deep work"]);
    }
}
