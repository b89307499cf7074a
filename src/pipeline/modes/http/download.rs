//! Writes a response to the file that `save_to` names.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reqwest::Response;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::local_files::locate;
use super::response;
use crate::domain::HttpAction;
use crate::error::{Context, Error, Result};
use crate::pipeline::gate::Permit;
use crate::{limits, sandbox};

/// A download into a hidden file beside its target. Unless it is finished that file is removed, and the target stays as
/// it was.
pub struct Download {
    file: NamedTempFile,
    target: PathBuf,
}

impl Download {
    /// Creates the hidden file. Call it before the request is sent, so that a request with nowhere to save has no
    /// effect.
    pub fn begin(permit: &Permit, action: &HttpAction) -> Result<Option<Self>> {
        let Some(template) = &action.save_to else {
            return Ok(None);
        };
        let written = template
            .render(permit.variables())
            .map_err(|error| error.within("save_to"))?;
        if written.is_empty() {
            return Ok(None);
        }

        let target = sandbox::destination(&locate(permit, &written)?);
        if let Some(plan) = permit.sandbox() {
            plan.check_write(&target)?;
            plan.make_folders()?;
        }
        let definitions = permit.workspace().definition_places();
        if definitions
            .iter()
            .any(|place| sandbox::is_inside(&target, &sandbox::destination(place)))
        {
            return Err(Error::denied(format!(
                "a download may not become a definition: {}",
                target.display()
            )));
        }

        let existing = target.metadata().ok();
        if written.ends_with('/')
            || existing
                .as_ref()
                .is_some_and(|existing| !existing.is_file())
        {
            return Err(Error::failed(format!(
                "save_to: {} is not a regular file",
                target.display()
            )));
        }

        let create = || -> io::Result<NamedTempFile> {
            let folder = target.parent().unwrap_or(Path::new("/"));
            std::fs::create_dir_all(folder)?;
            let file = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o666))
                .tempfile_in(folder)?;
            if let Some(existing) = existing {
                file.as_file().set_permissions(existing.permissions())?;
            }
            Ok(file)
        };
        let file = create().context(|| format!("cannot write {}", target.display()))?;
        Ok(Some(Self { file, target }))
    }

    pub fn finish(
        self,
        permit: &Permit,
        response: Response,
        max_bytes: Option<u64>,
    ) -> Result<Value> {
        let Self { mut file, target } = self;
        let content_type = response::content_type(&response);
        let writing = || format!("cannot write {}", target.display());
        let limit = max_bytes.unwrap_or(limits::DOWNLOAD_BYTES);
        let mut bytes = 0;
        response::read(permit, response, limit, |piece| {
            bytes += piece.len() as u64;
            file.write_all(piece).context(writing)
        })?;
        file.as_file().sync_all().context(writing)?;
        file.persist(&target).context(writing)?;
        permit.tree().files_may_have_changed();
        Ok(json!({"path": target.to_string_lossy(), "bytes": bytes, "content_type": content_type}))
    }
}
