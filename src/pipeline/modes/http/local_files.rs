//! The files that a request may send, and the one that it may write.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reqwest::Response;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::response;
use crate::domain::HttpAction;
use crate::error::{Context, Error, Result};
use crate::pipeline::gate::Permit;
use crate::workspace::DOTENV_FILE;
use crate::{limits, sandbox};

pub fn to_upload(permit: &Permit, written: &str) -> Result<PathBuf> {
    let path = locate(permit, written)?;
    permit
        .sandbox()
        .map_or(Ok(()), |plan| plan.check_read(&path))?;
    match path
        .metadata()
        .context(|| format!("cannot read {}", path.display()))?
        .is_file()
    {
        true => Ok(path),
        false => Err(Error::failed(format!(
            "{} is not a regular file",
            path.display()
        ))),
    }
}

/// Relative to where a command of this tool would run. Never `.env` or the state, by any name or link.
fn locate(permit: &Permit, written: &str) -> Result<PathBuf> {
    let workspace = permit.workspace();
    let path = match permit.sandbox() {
        Some(plan) if !written.starts_with('~') => plan.own_folder.join(written),
        _ => workspace.path_for(permit.tool(), written),
    };
    if workspace.is_private(&path) {
        return Err(
            Error::denied(format!("a request may not touch {}", path.display())).hint(format!(
                "{DOTENV_FILE} and tools' own state are never sent or replaced"
            )),
        );
    }
    Ok(path)
}

/// A hidden file beside its target. Unless it is finished it is removed, and the target stays as it was.
pub struct Download {
    file: NamedTempFile,
    target: PathBuf,
}

impl Download {
    /// Before the request is sent, so that one with nowhere to go has no effect.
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
            .any(|place| target.starts_with(sandbox::destination(place)))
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
        let create = || {
            let folder = target.parent().unwrap_or(Path::new("/"));
            std::fs::create_dir_all(folder)?;
            let file = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o666))
                .tempfile_in(folder)?;
            existing
                .map_or(Ok(()), |existing| {
                    file.as_file().set_permissions(existing.permissions())
                })
                .map(|()| file)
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
        let (content_type, writing) = (response::content_type(&response), || {
            format!("cannot write {}", target.display())
        });
        let limit = max_bytes.unwrap_or(limits::DOWNLOAD_BYTES);
        let bytes = response::read(permit, response, limit, |piece| {
            file.write_all(piece).context(writing)
        })?;
        file.as_file().sync_all().context(writing)?;
        file.persist(&target).context(writing)?;
        permit.tree().files_may_have_changed();
        Ok(json!({"path": target.to_string_lossy(), "bytes": bytes, "content_type": content_type}))
    }
}
