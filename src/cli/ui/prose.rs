//! Notes and cards on the screen.

use console::style;

use super::{format, out, safe};
use crate::clock::Zone;
use crate::journal::Revision;
use crate::{clock, text};

/// The start of a text on one line, without its headings, since the first often only repeats the date.
pub fn opening(content: &str) -> String {
    let is_heading =
        |line: &str| line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    let body = content
        .lines()
        .filter(|line| !is_heading(line))
        .take(64)
        .collect::<Vec<_>>()
        .join(" ");
    text::shorten(
        if body.trim().is_empty() {
            content
        } else {
            &body
        },
        64,
    )
}

/// A stored time, in the local zone. Users' SQL may have stored it in some other form.
pub fn time(stored: &str, zone: Zone) -> String {
    clock::parse_timestamp(stored).map_or_else(|_| safe(stored), |time| format::time(time, zone))
}

pub fn print(content: &str) {
    out::line(safe(content.trim_end()));
}

pub fn print_revision(revision: &Revision, remark: &str, zone: Zone) {
    let heading = format!(
        "Revision {}{remark}, {}",
        revision.revision,
        time(&revision.created_at, zone)
    );
    out::line(format_args!("\n{}", style(heading).bold()));
    print(&format::indent(&revision.content));
}
