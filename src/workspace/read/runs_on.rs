//! Reads and checks the field `runs_on`.

use super::field::Field;
use super::fields;
use super::names::Names;
use crate::domain::{RunSite, RunsOn, Template, Tool, TrustLevel, check_site_name};
use crate::error::Error;

const KINDS: [&str; 4] = ["ssh", "container", "slurm", "wrap"];
const HOW: &str =
    "write {ssh: HOST}, {container: IMAGE}, {slurm: PARTITION}, {wrap: [PROGRAM]} or local";

pub fn read(parent: &Field, names: &Names) -> Option<RunsOn> {
    let field = parent.get("runs_on")?;
    match field.node.text() {
        Some("local") => {
            return Some(RunsOn {
                site: RunSite::Wrap(Vec::new()),
                options: Vec::new(),
            });
        }
        Some(text) => {
            field.fail(Error::broken(format!("`{text}` does not say how to get there")).hint(HOW));
            return None;
        }
        None => field.allow_only(&fields::names(fields::RUNS_ON)),
    }
    let kinds: Vec<&str> = KINDS.into_iter().filter(|kind| field.has(kind)).collect();
    let [kind] = kinds[..] else {
        let error = format!("it needs exactly one of {}", KINDS.join(", "));
        field.fail(Error::broken(error).hint(HOW));
        return None;
    };
    let value = field.get(kind)?;
    let site = match kind {
        "ssh" => RunSite::Ssh(read_name(&value, names)?),
        "container" => RunSite::Container(read_name(&value, names)?),
        "slurm" => RunSite::Slurm(read_name(&value, names)?),
        _ => RunSite::Wrap(field.list_of(kind, |item| read_template(item, names))),
    };
    if let RunSite::Wrap(_) = site
        && let Some(options) = field.get("options")
    {
        options.reject(Error::broken("`wrap` has no `options`").hint("put them in its list"));
    }
    let options = field.list_of("options", |item| read_template(item, names));
    let mut follows_flag = false;
    for option in &options {
        let source = option.source();
        if !(follows_flag || source.starts_with('-') || option.is_plain()) {
            let error = Error::broken(format!(
                "`{source}` follows no flag, so its value could be taken for the program"
            ));
            field.fail(error.hint("write the flag with it, as in --mem={{ size }}"));
        }
        follows_flag = source.starts_with('-') && !source.contains('=');
    }
    Some(RunsOn { site, options })
}

fn read_name(field: &Field, names: &Names) -> Option<Template> {
    let name = read_template(field, names)?;
    if name.is_plain() {
        field.report(check_site_name(name.source()))?;
    }
    Some(name)
}

fn read_template(field: &Field, names: &Names) -> Option<Template> {
    let template = names.template(field)?;
    let read = template.names().unwrap_or_default();
    if read
        .iter()
        .any(|name| name.split('.').next() == Some("secrets"))
    {
        let error = Error::broken("a secret here would stand in the client's argument list");
        field.fail(error.hint("the command gets the tool's `secrets` as variables"));
    }
    Some(template)
}

/// Refuses `runs_on` for a sandboxed or an interactive command. Call it after the tool's own has been passed down to
/// its inline steps.
pub fn check(root: &Field, tool: &Tool) {
    let field = root.get("runs_on").unwrap_or_else(|| root.clone());
    for command in tool.commands() {
        if command.elsewhere().is_none() {
            continue;
        }
        if tool.trust_level == TrustLevel::Sandboxed {
            let error = Error::broken("the sandbox cannot hold a command that has `runs_on`");
            return field.reject(error.hint("remove `trust_level` or `runs_on`"));
        }
        if command.interactive {
            let error = Error::broken("a command that has `runs_on` cannot be interactive");
            return field.reject(
                error.hint("put the client in its `command`, such as [ssh, -t, HOST, top]"),
            );
        }
    }
}
