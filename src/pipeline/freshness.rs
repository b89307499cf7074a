//! Whether a tool's `sources` and `generates` say that it has nothing to do.
//!
//! Content decides. A file's size and times only save reading it again, and only once they have settled.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{ErrorKind, Read};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::frontend::Update;
use super::gate::Permit;
use super::preview;
use super::record::Record;

use super::sources::{Files, Patterns};
use super::tree::Tree;
use crate::domain::{Tool, digest};
use crate::error::{Context, Result};
use crate::events::glob::FileState;
use crate::sql::Durability;
use crate::stamp::Stamper;
use crate::stop::Stop;
use crate::store::Fingerprint;
use crate::{clock, text};

/// The bookmark of what the sources were when the work began.
const BEGUN_WITH: &str = "sources";

#[derive(Serialize, Deserialize)]
struct Begun {
    fingerprint: Fingerprint,
    /// A line for each source, with the digest of its content.
    digests: String,
    generates: Patterns,
}

/// True when all is as at the last success. Otherwise that success no longer counts, since the work that
/// follows may fail and leave its outputs half made.
pub fn is_fresh(permit: &Permit, may_skip: bool) -> Result<bool> {
    let (tool, workspace, store) = (permit.tool(), permit.workspace(), permit.store());
    let patterns = |field: &str, globs| {
        Patterns::of(workspace, tool, globs, permit.variables())
            .map_err(|error| error.within(field))
    };
    let (sources, generates) = (
        patterns("sources", &tool.flow.sources)?,
        patterns("generates", &tool.flow.generates)?,
    );
    let (stamper, files) = (
        Stamper::now(),
        sources
            .files(workspace)
            .map_err(|error| error.within("sources"))?,
    );
    permit.frontend().send(Update::Sources(&sources, &files));
    let key = text::digest(
        &json!(if generates.is_empty() {
            &sources
        } else {
            &generates
        })
        .to_string(),
    );
    let (setting, stamp, last) = (
        setting_of(permit),
        stamp_of(stamper, &files),
        store.fingerprint(&tool.name, &key)?,
    );

    // Patterns that match nothing are more likely mistyped than unchanged.
    let is_comparable =
        may_skip && (sources.is_empty() || !files.is_empty()) && generates.all_exist(workspace)?;
    let is_there = |path: &String| std::path::Path::new(path).exists();
    let last = last.filter(|last| {
        is_comparable && last.setting == setting && last.generated.iter().all(is_there)
    });
    if stamp.is_some() && last.as_ref().is_some_and(|last| last.stamp == stamp) {
        return Ok(true);
    }
    let (content, digests) = read(
        &files,
        stamper,
        &store.source_digests(&tool.name, &key)?,
        permit.stop(),
    )?;
    let mut fingerprint = Fingerprint {
        key,
        setting,
        content,
        stamp,
        generated: Vec::new(),
    };
    if let Some(last) = last.filter(|last| last.content == fingerprint.content) {
        fingerprint.generated = last.generated;
        store.write(Durability::Normal, |tx| {
            tx.put_fingerprint(&tool.name, &fingerprint, &digests)
        })?;
        return Ok(true);
    }
    store.write(Durability::Normal, |tx| {
        tx.forget_fingerprint(&tool.name, &fingerprint.key)
    })?;
    permit.record().set_bookmark(
        BEGUN_WITH,
        &Begun {
            fingerprint,
            digests,
            generates,
        },
    );
    Ok(false)
}

/// After a success. The sources are remembered as the work found them, so an edit meanwhile is not missed.
pub fn remember(tree: &Tree, record: &Record, tool: &Tool) -> Result<()> {
    let Some(Begun {
        mut fingerprint,
        digests,
        generates,
    }) = record.bookmark(BEGUN_WITH)?
    else {
        return Ok(());
    };
    fingerprint.generated = generates
        .files(tree.workspace())
        .map_err(|error| error.within("generates"))?
        .into_keys()
        .collect();
    tree.recorder.session.store.write(Durability::Normal, |tx| {
        tx.put_fingerprint(&tool.name, &fingerprint, &digests)
    })
}

/// Stands for the definitions in reach, the input, and what the templates make of the settings.
fn setting_of(permit: &Permit) -> String {
    let (catalog, workspace) = (&permit.tree().catalog, permit.workspace());
    let mut timeless = permit.origin().clone();
    timeless.time.now = clock::Timestamp::UNIX_EPOCH;
    let shown = preview::describe(workspace, &timeless, catalog, permit.mask(), permit.task());
    text::digest(
        &json!([
            catalog.digest_from(permit.tool()),
            digest::set_fields(&shown.into()),
            workspace.settings.vars
        ])
        .to_string(),
    )
}

/// Absent while any file is too fresh for its times to be relied on.
fn stamp_of<'a>(
    stamper: Stamper,
    files: impl IntoIterator<Item = (&'a String, &'a FileState)>,
) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for (path, file) in files {
        stamper
            .has_settled(file.touched / 1_000_000_000)
            .then(|| (path, file).hash(&mut hasher))?;
    }
    Some(hasher.finish())
}

/// Gives the digest of all names and contents, and the lines that spare reading these files next time.
fn read(files: &Files, stamper: Stamper, known: &str, stop: &Stop) -> Result<(String, String)> {
    let known: HashMap<&str, &str> = known
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect();
    let (mut listing, mut lines, mut buffer) = (String::new(), String::new(), vec![0; 64 * 1024]);
    for (path, file) in files {
        let stamp = stamp_of(stamper, [(path, file)]).map(|stamp| format!("{stamp:x}"));
        let digest = match stamp.as_deref().and_then(|stamp| known.get(stamp)) {
            Some(digest) => (*digest).to_owned(),
            None => digest_of(path, &mut buffer, stop)?,
        };
        let _ = write!(listing, "{path}\0{digest}\0");
        stamp
            .iter()
            .for_each(|stamp| _ = writeln!(lines, "{stamp} {digest}"));
    }
    Ok((text::digest(&listing), lines))
}

fn digest_of(path: &str, buffer: &mut [u8], stop: &Stop) -> Result<String> {
    let unreadable = || format!("sources: cannot read {path}");
    let (mut hasher, mut file) = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok("gone".into()),
        opened => (Sha256::new(), opened.context(unreadable)?),
    };
    loop {
        let count = file.read(buffer).context(unreadable)?;
        if count == 0 {
            let half = hasher.finalize()[..16]
                .iter()
                .fold(0, |half, byte| half << 8 | u128::from(*byte));
            return Ok(format!("{half:x}"));
        }
        hasher.update(&buffer[..count]);
        if count == buffer.len() {
            stop.check()?;
        }
    }
}
