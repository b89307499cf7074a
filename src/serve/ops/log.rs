//! The API's pages of a log, cut into smaller ones.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::domain::{Run, Stream};
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::serve::api::history::{self, LogOptions};
use crate::serve::view::Redactor;
use crate::text::terminal;
use crate::workspace::Session;
use crate::{limits, pipeline};

#[derive(Deserialize)]
pub struct LogParams {
    grep: Option<String>,
    tail: Option<usize>,
    /// How many lines of one of the API's pages have been given, and that page's cursor.
    cursor: Option<String>,
}

pub fn read(session: &Session, redactor: &Redactor, run: Run, params: LogParams) -> Result<Value> {
    let run = session.store.with_children(run)?;
    if let Some(why) = redactor.withholds(run.cid)? {
        return Ok(json!({"run_id": run.run_id, "lines": [], "withheld": why}));
    }

    let cursor = params.cursor.as_deref().unwrap_or("0:");
    let place = cursor
        .split_once(':')
        .and_then(|(given, page)| Some((given.parse::<usize>().ok()?, page)));
    let (given, page) =
        place.ok_or_else(|| Error::invalid_input(format!("`{cursor}` is no place in this log")))?;
    let options = LogOptions {
        // A pattern that every line matches has the log read by line.
        grep: Some(params.grep.unwrap_or_default()),
        tail: params.tail,
        raw: false,
        cursor: (!page.is_empty()).then(|| page.to_owned()),
    };
    let (pieces, next_page) =
        history::log_page(session, &run, &options, limits::OPS_LOG_PAGE_BYTES)?;

    let mask = Mask::of(session)?;
    let mut next = next_page.map(|page| format!("0:{page}"));
    let mut lines = Vec::new();
    let mut size = 0;
    let mut writer = run.run_id;
    for (index, piece) in pieces.iter().enumerate().skip(given) {
        if size >= limits::OPS_LOG_PAGE_BYTES {
            next = Some(format!("{index}:{page}"));
            break;
        }
        if piece.run.run_id != writer {
            writer = piece.run.run_id;
            lines.push(format!("[{} {}]", piece.run.tool_name, writer.short()));
        }
        let mark = if piece.stream == Stream::Stderr {
            "[stderr] "
        } else {
            ""
        };
        // The line is masked again before it is cut: without the colour codes, a secret that they had split is
        // whole.
        let text = mask.text(terminal::as_shown(&piece.text()).trim_end());
        let text = pipeline::cut(&text, limits::OPS_TEXT_BYTES);
        let line = format!("{mark}{text}");
        // Quotes, a comma and an indent come on top in JSON.
        size += line.len() + 8;
        lines.push(line);
    }

    let missing = run
        .tree()
        .into_iter()
        .find_map(|call| call.log_missing.clone());
    Ok(json!({"run_id": run.run_id, "lines": lines, "next_cursor": next, "log_missing": missing}))
}
