//! `tools note index`.

use serde_json::json;

use crate::cli::ui::{out, progress};
use crate::cli::{CliContext, CliExit};
use crate::error::{Error, Result};
use crate::journal::Embedder;
use crate::workspace::Embed;
use crate::{pipeline, text};

pub fn execute(context: &CliContext) -> Result<CliExit> {
    let session = context.session()?;
    let stop = context.stop()?;
    let journal = context.mirrored_journal()?;
    super::privacy::print_warnings(context, journal)?;
    let send: Embed = &|encoder, texts, patience, stop| {
        pipeline::embed_outside_a_run(session, encoder, texts, patience, stop)
    };
    journal.update_index(stop)?;
    let Some(embedder) = Embedder::new(&session.workspace, journal, send, stop)? else {
        return context.present(&json!({"passages_embedded": 0}), |_| {
            out::line("The index of words is up to date.");
            out::hint("to search by meaning too, set `embedding_model` in tools.yaml");
        });
    };

    embedder.probe()?;
    let all = journal.count_unembedded()?;
    let bar = progress::bar("embedding {wide_bar} {pos}/{len}, {eta} left", all as u64);
    let left = embedder.catch_up(move |done, _| {
        bar.set_position(done as u64);
        true
    });

    let refused = journal.count_refused()?;
    if refused > 0 {
        out::warning(&format!(
            "the service refused {}, which only words can find",
            text::count(refused, "passage")
        ));
    }
    let go_on = "what is done is kept: run this again to go on";
    match left.map_err(|error| error.hint(go_on))? {
        0 => context.present(&json!({"passages_embedded": all}), |_| {
            out::line(format_args!(
                "Embedded {}; the index is up to date.",
                text::count(all, "passage")
            ))
        }),
        left => Err(Error::failed(format!(
            "{} changed meanwhile",
            text::count(left, "passage")
        ))
        .hint(go_on)),
    }
}
