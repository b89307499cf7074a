//! Tells what a person wrote in a note from its code, its queries and the markup of note apps.

mod links;
mod prose;
mod tasks;

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

pub use links::{block_references, blocks, links, with_blocks, without_links};
pub use prose::{headings, opening, prose};
pub use tasks::{MarkdownTask, tasks};

/// Fenced blocks that a plugin runs, rather than shows.
const QUERY_LANGUAGES: &str = "dataview dataviewjs datacore datacorejsx tasks query base button todoist tracker \
                               meta-bind meta-bind-button toc table-of-contents calendar-nav journal-nav";

/// What Templater, Logseq and HTML put between two marks, and no Markdown parser knows.
const ENCLOSED: [(&str, &str, RegionKind); 10] = [
    ("<%", "%>", RegionKind::Markup),
    ("{{query", "}}", RegionKind::Markup),
    ("{{embed", "}}", RegionKind::Markup),
    ("{{renderer", "}}", RegionKind::Markup),
    ("#+BEGIN_QUERY", "#+END_QUERY", RegionKind::Markup),
    (":LOGBOOK:", ":END:", RegionKind::Markup),
    ("<!--", "-->", RegionKind::Markup),
    ("<style", "</style>", RegionKind::Markup),
    ("<script", "</script>", RegionKind::Markup),
    ("#+BEGIN_SRC", "#+END_SRC", RegionKind::CodeBlock),
];

/// How often a note is parsed again because a comment held a backtick. After that, comment marks count inside code too.
const FRESH_PARSES: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum RegionKind {
    CodeBlock,
    InlineCode,
    /// What a note app hides or runs, such as HTML tags and queries.
    Markup,
}

/// The text that a search looks through. Code is part of it.
pub fn without_markup(text: &str) -> String {
    without(text, &[RegionKind::Markup])
}

/// The text in which a `#` can start a tag.
pub fn without_code(text: &str) -> String {
    without(
        text,
        &[
            RegionKind::Markup,
            RegionKind::CodeBlock,
            RegionKind::InlineCode,
        ],
    )
}

fn without_blocks(text: &str) -> String {
    without(text, &[RegionKind::Markup, RegionKind::CodeBlock])
}

/// Removes the regions of these kinds, but keeps their line breaks.
fn without(text: &str, unwanted: &[RegionKind]) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut position = 0;
    for (range, kind) in regions(text) {
        if !unwanted.contains(&kind) {
            continue;
        }
        let start = range.start.max(position);
        let end = range.end.max(position);
        kept.push_str(&text[position..start]);

        let removed = &text[start..end];
        kept.extend(removed.matches('\n'));
        let separates_words = ["<br", "</t", "</p", "</li", "</div"]
            .iter()
            .any(|tag| removed.starts_with(tag));
        if separates_words {
            kept.push(' ');
        }
        position = end;
    }
    kept + &text[position..]
}

/// The regions of code and markup, in the order of their starts. They may overlap.
fn regions(text: &str) -> Vec<(Range<usize>, RegionKind)> {
    let mut regions = Vec::new();
    let mut code = Vec::new();
    // Parsing is the slow part, and most notes have none of the signs that start code or HTML.
    let needs_parsing = ["`", "<", "\t", "~~~", "    "]
        .iter()
        .any(|sign| text.contains(sign));
    let to_parse = if needs_parsing { text } else { "" };
    for (event, range) in Parser::new(to_parse).into_offset_iter() {
        let kind = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let is_query = QUERY_LANGUAGES
                    .split_whitespace()
                    .any(|query| query == language.trim());
                if is_query {
                    RegionKind::Markup
                } else {
                    RegionKind::CodeBlock
                }
            }
            // Outliners indent a list under a heading.
            Event::Start(Tag::CodeBlock(_))
                if text[range.clone()].trim_start().starts_with(['-', '*']) =>
            {
                continue;
            }
            Event::Start(Tag::CodeBlock(_)) => RegionKind::CodeBlock,
            Event::Code(code)
                if code.starts_with("= ")
                    || code.starts_with("=this")
                    || code.starts_with("$=") =>
            {
                RegionKind::Markup
            }
            Event::Code(_) => RegionKind::InlineCode,
            Event::InlineHtml(_) => {
                regions.push((range, RegionKind::Markup));
                continue;
            }
            Event::Start(Tag::HtmlBlock) => {
                let tags = between(&text[range.clone()], "<", ">");
                regions.extend(tags.map(|tag| {
                    (
                        range.start + tag.start..range.start + tag.end,
                        RegionKind::Markup,
                    )
                }));
                continue;
            }
            _ => continue,
        };
        code.push(range.clone());
        regions.push((range, kind));
    }
    for (open, close, kind) in ENCLOSED {
        regions.extend(
            between(text, open, close)
                .filter(|found| !lies_in(&code, found.start))
                .map(|found| (found, kind)),
        );
    }
    regions.sort_by_key(|(range, _)| range.start);
    regions
}

/// Each stretch from `open` through the next `close`.
pub fn between<'a>(
    text: &'a str,
    open: &'a str,
    close: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position + text[position..].find(open)?;
        position = start + open.len() + text[start + open.len()..].find(close)? + close.len();
        Some(start..position)
    })
}

/// Whether one of `ranges`, which are sorted, holds `at`.
fn lies_in(ranges: &[Range<usize>], at: usize) -> bool {
    ranges
        .get(ranges.partition_point(|range| range.end <= at))
        .is_some_and(|range| range.contains(&at))
}

/// How a comment opens and closes in Obsidian, HTML and Logseq.
const COMMENT_MARKS: [(&str, &str); 3] = [
    ("%%", "%%"),
    ("<!--", "-->"),
    ("#+begin_comment", "#+end_comment"),
];

fn marks_at(text: &str) -> Option<(&'static str, &'static str)> {
    let opens = |open: &str| {
        text.get(..open.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(open))
    };
    COMMENT_MARKS.into_iter().find(|(open, _)| opens(open))
}

/// The text without its comments, and what they said.
pub fn split_comments(text: &str) -> (String, Vec<&str>) {
    let mut kept = String::new();
    let mut said = Vec::new();
    let mut position = 0;
    for comment in comments(text) {
        kept.push_str(&text[position..comment.start]);
        position = comment.end;
        let (open, close) = marks_at(&text[comment.start..]).unwrap_or_default();
        let inner = &text[comment.start + open.len()..comment.end];
        let end = inner.floor_char_boundary(inner.len().saturating_sub(close.len()));
        said.push(if inner[end..].eq_ignore_ascii_case(close) {
            &inner[..end]
        } else {
            inner
        });
    }
    (kept + &text[position..], said)
}

/// The ranges of the comments, with their marks. As in Obsidian, a comment that is never closed runs to the end, and
/// marks inside code open none.
pub fn comments(text: &str) -> Vec<Range<usize>> {
    if !["%%", "<!--", "#+"]
        .iter()
        .any(|start| text.contains(start))
    {
        return Vec::new();
    }
    let code_from = |start: usize| -> Vec<Range<usize>> {
        let is_code = |event: &Event| {
            matches!(
                event,
                Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
            )
        };
        Parser::new(&text[start..])
            .into_offset_iter()
            .filter(|(event, _)| is_code(event))
            .map(|(_, range)| start + range.start..start + range.end)
            .collect()
    };
    let mut code = code_from(0);
    let lower = text.to_ascii_lowercase();
    let mut comments = Vec::new();
    let mut position = 0;
    let mut parses = 0;
    while let Some((start, (open, close))) = text[position..]
        .match_indices(['%', '<', '#'])
        .map(|(at, _)| position + at)
        .filter(|at| !lies_in(&code, *at))
        .find_map(|at| Some((at, marks_at(&text[at..])?)))
    {
        let rest = &lower[start + open.len()..];
        let comment = rest.split_once(close).map_or(rest, |(comment, _)| comment);
        position = text
            .len()
            .min(start + open.len() + comment.len() + close.len());
        if comment.contains('`') || comment.contains("~~~") {
            parses += 1;
            code = if parses < FRESH_PARSES {
                code_from(position)
            } else {
                Vec::new()
            };
        }
        comments.push(start..position);
    }
    comments
}

/// A line without its indentation, quote marks and bullet or number.
fn item(line: &str) -> &str {
    let rest = line.trim_start_matches(['-', '*', '+', '>', ' ', '\t']);
    let after_number = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let has_number = after_number.len() < rest.len();
    if has_number && (after_number.starts_with(". ") || after_number.starts_with(") ")) {
        after_number[2..].trim()
    } else {
        rest.trim()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_are_found_outside_code() {
        for (text, kept) in [
            ("a %%b%% c %%d\n\ne%% f", "a  c  f"),
            ("a <!-- b %% --> c `<!--` <!-- d", "a  c `<!--` "),
            (
                "- a\n  #+BEGIN_COMMENT\n  b\n  #+END_COMMENT\n- c",
                "- a\n  \n- c",
            ),
            ("a %% never closed\n\nb", "a "),
            (
                "`%%` a\n```mermaid\n%% b\n```\n%%c%%",
                "`%%` a\n```mermaid\n%% b\n```\n",
            ),
            ("%% one ` tick %% a %% secret ` %% b", " a  b"),
            ("text\n\n    %% indented %%", "text\n\n    "),
        ] {
            assert_eq!(split_comments(text).0, kept);
        }
    }

    #[test]
    fn prose_is_what_was_written() {
        let text = "# 2026-03-24\n<< [[2026-03-23]] | [[2026-03-25|Next]] >>\n#daily\n\n## Day\n\
            Painted the <b style=\"color: #eee\">gate</b> with `oil`.<% tp.file.cursor() %>\n- [ ] Rest\n![[a.png]]\n\n\
            ## Files\n```dataview\nLIST\n```\n---\n## Code\n- ```sh\n  - [ ] ls\n  ```\n- {{query (todo now)}}\n";
        assert_eq!(prose(text), "### Day\n\nPainted the gate with `oil`.");
        assert_eq!(opening(text, "").unwrap(), "Painted the gate with `oil`.");
        assert_eq!(
            opening("How was it?\nFine.", "How was it?").unwrap(),
            "Fine."
        );
        assert_eq!(tasks(text).len(), 1);
    }

    #[test]
    fn an_opening_is_no_field_image_or_address() {
        for first in [
            "- [helpers::Ada, Sam]",
            "mood:: good",
            "(sleep:: 7) [steps:: 900]",
            "**Weather:** rain",
            "- ![photo](../assets/photo.jpeg)",
            "- https://example.com/seeds?page=2",
            "[A page](https://example.com)",
            "| Time | Task |",
        ] {
            let text = format!("{first}\n- Mended [the gate](https://a.org) [cost:: 4]");
            assert_eq!(opening(&text, "").unwrap(), "Mended the gate", "{first}");
        }
    }
}
