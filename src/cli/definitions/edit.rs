//! `tools edit`.

use std::path::Path;

use serde_json::json;

use super::target::DefinitionArgs;
use crate::cli::ui::{format, out, prompt};
use crate::cli::{CliContext, CliExit};
use crate::domain::Problem;
use crate::error::{Context as _, Error, Result};
use crate::journal::Journal;
use crate::process;
use crate::stop::Stop;
use crate::workspace::validate::Files;

/// Opens the file, checks what was saved, and at a terminal offers to go back while it has errors.
pub fn execute(context: &CliContext, target: &DefinitionArgs) -> Result<CliExit> {
    let root = context.root()?;
    let located = target.nearest(context)?.find(&root)?;
    let file = &located.reading.document.file;
    loop {
        open_editor(context, &located.path)?;
        let problems = Files::read(&root)
            .check(&context.surroundings, Journal::schema, |name| name == file)?
            .problems;
        let is_sound = !problems.iter().any(Problem::is_error);
        context.present(&json!({"file": file, "problems": problems}), |_| {
            for problem in &problems {
                out::stderr_line(format::problem(problem));
            }
        })?;
        if is_sound
            || context.json()
            || !prompt::is_possible()
            || !prompt::agrees("Edit it again?", &Stop::default())?
        {
            return Ok(CliExit::success_if(is_sound));
        }
    }
}

/// As in git, the variable is shell text, such as `code --wait`. The path is passed as an argument.
fn open_editor(context: &CliContext, path: &Path) -> Result<()> {
    let chosen = ["VISUAL", "EDITOR"].into_iter().find_map(|name| {
        context
            .surroundings
            .variable(name)
            .filter(|editor| !editor.trim().is_empty())
    });
    let hint = format!("set EDITOR, or open {} yourself", path.display());
    let editor = match chosen {
        Some(editor) => editor,
        None if prompt::is_possible() => "vi",
        None => return Err(Error::usage("there is no terminal for an editor").hint(&hint)),
    };
    let mut command = process::helper("sh");
    let status = command
        .args(["-c", &format!("{editor} \"$@\""), "sh"])
        .arg(path)
        .status()
        .context(|| format!("cannot start {editor}"))?;
    if status.success() {
        Ok(())
    } else {
        Err(Error::failed(format!("the editor `{editor}` failed ({status})")).hint(hint))
    }
}
