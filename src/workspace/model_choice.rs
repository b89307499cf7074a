//! Writes the user's choice of model into `tools.yaml`, keeping the rest of the file as it is.

use serde_json::Value;

use super::file_format::write_keeping_format;
use super::{SETTINGS_FILE, Workspace, broken, read, settings_file};
use crate::domain::{Provider, Settings};
use crate::error::{Error, Result};
use crate::yaml;

/// Sets `model`, and adds the provider if one is given. Returns the new settings. The file is written only if it reads
/// back as intended.
pub fn write(
    workspace: &Workspace,
    model: &str,
    provider: Option<(&str, &Provider)>,
) -> Result<Settings> {
    let path = workspace.root.join(SETTINGS_FILE);
    let before = settings_file::text_to_edit(&path)?;
    let mut after = yaml::edit::with_inline_field(&before, "model", &scalar(model))
        .map_err(|error| error.within(SETTINGS_FILE))?;
    let mut expected = workspace.settings.providers.clone();
    let mut by_hand = "edit the file by hand".to_owned();
    if let Some((name, provider)) = provider
        && expected.get(name) != Some(provider)
    {
        let entry = provider_entry(name, provider);
        by_hand = format!("put `{entry}` under `providers:` by hand");
        if expected.insert(name.to_owned(), provider.clone()).is_some() {
            return Err(Error::usage(format!(
                "{SETTINGS_FILE} already has a provider named `{name}`"
            ))
            .hint(by_hand));
        }
        after = yaml::edit::with_inline_entry(&after, "providers", &entry, "model");
    }
    let (settings, problems) = read::read_settings(SETTINGS_FILE, &after);
    if let Some(error) = broken(
        &format!("{SETTINGS_FILE} was left as it is, because the change would break it"),
        &problems,
    ) {
        return Err(error.hint(by_hand));
    }
    if settings.model.as_deref() != Some(model) || settings.providers != expected {
        return Err(Error::failed(format!(
            "cannot change {SETTINGS_FILE} without disturbing the rest"
        ))
        .hint(by_hand));
    }
    write_keeping_format(&path, &after)?;
    Ok(settings)
}

/// Spells `text` as a YAML scalar, with quotes only where they are needed.
fn scalar(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-:".contains(letter);
    let needs_no_quotes =
        text.starts_with(char::is_alphabetic) && text.chars().all(is_plain) && !text.ends_with(':');
    if needs_no_quotes {
        text.to_owned()
    } else {
        Value::from(text).to_string()
    }
}

fn provider_entry(name: &str, provider: &Provider) -> String {
    let mut fields = Vec::new();
    if let Some(api) = provider.api {
        fields.push(format!("api: {api}"));
    }
    if let Some(url) = provider.base_url.as_deref() {
        fields.push(format!("base_url: {}", Value::from(url)));
    }
    if let Some(variable) = &provider.api_key_env {
        fields.push(format!("api_key_env: {}", scalar(variable)));
    }
    format!("{}: {{{}}}", scalar(name), fields.join(", "))
}
