//! Resolves the name that a tool or the settings give a model to the service that serves it.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use reqwest::Url;

use super::providers::{self, KNOWN, KnownProvider, OLLAMA_PORT};
use crate::domain::{Api, Object, Price, Provider, Settings, suggest};
use crate::error::{Error, Result};
use crate::http_client;

pub const HOW_TO_CHOOSE: &str =
    "choose one with `tools model use anthropic`, `openai` or `ollama/ID`";

/// These mean the default model until `models` says otherwise, so that a shared tool works for everyone.
const STANDARD_ALIASES: [&str; 4] = ["fast", "haiku", "sonnet", "opus"];

/// A model with everything needed to reach it but the key. It displays as `provider/id`.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub api: Api,
    pub base_url: Url,
    pub key_variable: Option<String>,
    pub key_is_optional: bool,
    /// The provider's `model_options`.
    pub options: Object,
    /// `None` when it is not known.
    pub price: Option<Price>,
}

impl Model {
    pub(super) fn is_ollama(&self) -> bool {
        self.provider == "ollama"
            || self.base_url.port() == Some(OLLAMA_PORT)
            || self.api == Api::Ollama
    }

    /// Whether the model runs on this machine, and so costs nothing. A loopback address does not prove it: Ollama
    /// passes its cloud models on, and under a hosted service's name it is a proxy.
    fn runs_here(&self) -> bool {
        let id = self.id.to_lowercase();
        let is_cloud = id.ends_with("-cloud") || id.ends_with(":cloud");
        let is_hosted = KNOWN
            .iter()
            .any(|known| known.name == self.provider && known.key_variable.is_some());
        http_client::is_loopback(&self.base_url) && !is_cloud && !is_hosted
    }

    /// The error for a model without a price, in a workspace that has a budget.
    pub fn lacks_price(&self) -> Error {
        Error::failed(format!("there is a budget, but the price of {self} is not known")).hint(format!(
            "in tools.yaml, write `prices: {{\"{self}\": {{input: N, output: N}}}}`, each for a million tokens"
        ))
    }

    /// The base URL without a password or query, for showing.
    pub fn address(&self) -> String {
        self.base_url.origin().ascii_serialization() + self.base_url.path().trim_end_matches('/')
    }
}

impl Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.id)
    }
}

/// The variables that hold any provider's key, in use or not: their values are masked.
pub fn key_variables(settings: &Settings) -> Vec<String> {
    let known = KNOWN.iter().filter_map(|provider| provider.key_variable);
    let declared = settings
        .providers
        .values()
        .filter_map(|provider| provider.api_key_env.as_deref());
    let names: BTreeSet<&str> = known
        .chain(declared)
        .filter(|name| !name.is_empty())
        .collect();
    names.into_iter().map(str::to_owned).collect()
}

/// The model for a tool that asks for `wanted`. It fails until the user has chosen a default, whatever the tool asks
/// for.
pub fn choose(settings: &Settings, wanted: Option<&str>) -> Result<Model> {
    let default = settings.model.as_deref().ok_or_else(none_chosen)?;
    resolve(settings, wanted.unwrap_or(default))
}

/// Looks up an alias, `provider/id`, or a known provider's name alone.
pub fn resolve(settings: &Settings, name: &str) -> Result<Model> {
    let model = locate(settings, name)?;
    let by_alias = || {
        settings
            .prices
            .iter()
            .find(|(name, _)| locate(settings, name).is_ok_and(|priced| priced == model))
            .map(|(_, price)| price)
    };
    let price = match settings.prices.get(&model.to_string()).or_else(by_alias) {
        Some(written) => Some(*written),
        None if model.runs_here() => Some(Price::FREE),
        None => None,
    };
    Ok(Model { price, ..model })
}

/// Like `resolve`, but leaves out the price.
fn locate(settings: &Settings, name: &str) -> Result<Model> {
    let name = follow_aliases(settings, name.trim())?;
    // An id may hold slashes of its own: `openrouter/meta-llama/llama-3.3-70b`.
    let (provider, id) = name.split_once('/').unwrap_or((name, ""));
    let known = KNOWN.iter().find(|known| known.name == provider);
    let declared = settings.providers.get(provider);
    if known.is_none() && declared.is_none() {
        return Err(unknown_provider(settings, name, provider));
    }
    let id = match (id, known) {
        ("", Some(known)) => known.default_id,
        ("", None) => {
            let error = Error::usage(format!(
                "`{name}` does not say which of the provider's models to use"
            ));
            return Err(error.hint(format!("write it as {provider}/ID")));
        }
        _ => id,
    };

    let Provider {
        api,
        base_url,
        api_key_env,
        model_options,
    } = declared.cloned().unwrap_or_default();
    let is_elsewhere =
        base_url.is_some() && base_url.as_deref() != known.map(|known| known.base_url);
    let base_url = parse_base_url(
        provider,
        base_url.as_deref().or(known.map(|known| known.base_url)),
    )?;
    let key_variable = api_key_env
        .as_deref()
        .or(known.and_then(|known| known.key_variable));
    Ok(Model {
        provider: provider.to_owned(),
        id: known
            .and_then(|known| family_id(settings, known, id))
            .unwrap_or(id)
            .to_owned(),
        api: api.unwrap_or_else(|| match known.map(|known| known.api) {
            Some(Api::OpenAi) | None => providers::api_at(&base_url).unwrap_or(Api::OpenAi),
            Some(own) => own,
        }),
        base_url,
        key_variable: key_variable
            .filter(|name| !name.is_empty())
            .map(str::to_owned),
        key_is_optional: is_elsewhere
            && api_key_env.is_none()
            && known.is_some_and(|known| known.key_is_optional_elsewhere),
        options: model_options,
        price: None,
    })
}

pub fn none_chosen() -> Error {
    Error::failed("no model has been chosen").hint(HOW_TO_CHOOSE)
}

fn follow_aliases<'a>(settings: &'a Settings, start: &'a str) -> Result<&'a str> {
    let mut seen = BTreeSet::new();
    let mut name = start;
    while seen.insert(name) {
        name = match settings.models.get(name) {
            Some(target) => target,
            None if STANDARD_ALIASES.contains(&name) => {
                settings.model.as_deref().ok_or_else(none_chosen)?
            }
            None => return Ok(name),
        };
    }
    Err(Error::usage(format!(
        "the model alias `{start}` leads back to `{name}`, never to a model"
    ))
    .hint(format!(
        "in tools.yaml, write `models: {{{name}: PROVIDER/ID}}`"
    )))
}

/// The full id for a family's short one. `anthropic/sonnet` follows the alias `sonnet` if that names this provider,
/// and is otherwise the built-in id.
fn family_id<'a>(settings: &'a Settings, known: &KnownProvider, family: &str) -> Option<&'a str> {
    let (_, built_in) = known.families.iter().find(|(name, _)| *name == family)?;
    let set = settings
        .models
        .get(family)
        .and_then(|target| target.strip_prefix(known.name)?.strip_prefix('/'));
    Some(set.filter(|id| *id != family).unwrap_or(built_in))
}

fn parse_base_url(provider: &str, text: Option<&str>) -> Result<Url> {
    if let Some(text) = text
        && let Ok(url) = Url::parse(text)
        && matches!(url.scheme(), "http" | "https")
    {
        return Ok(url);
    }
    Err(Error::usage(format!(
        "the provider `{provider}` needs a `base_url` that starts with http:// or https://"
    ))
    .hint("write it like http://127.0.0.1:8080/v1"))
}

fn unknown_provider(settings: &Settings, name: &str, provider: &str) -> Error {
    let providers: BTreeSet<&str> = KNOWN
        .iter()
        .map(|known| known.name)
        .chain(settings.providers.keys().map(String::as_str))
        .collect();
    let listed = providers.iter().copied().collect::<Vec<_>>().join(", ");
    if name.contains('/') {
        let add =
            format!("use one of {listed}, or add it with `tools model use {name} --base-url URL`");
        let hint = suggest::did_you_mean(provider, providers).unwrap_or(add);
        return Error::usage(format!("there is no provider named `{provider}`")).hint(hint);
    }
    let aliases = STANDARD_ALIASES
        .into_iter()
        .chain(settings.models.keys().map(String::as_str));
    let hint = suggest::did_you_mean(name, aliases.chain(providers)).unwrap_or_else(|| {
        format!("write it as PROVIDER/{name}, where the provider is one of {listed}")
    });
    Error::usage(format!("`{name}` is not a model alias or a provider")).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(default: Option<&str>, aliases: &[(&str, &str)]) -> Settings {
        let local = Provider {
            base_url: Some("http://me:pw@127.0.0.1:1/v1/".into()),
            api_key_env: Some("LOCAL_KEY".into()),
            ..Provider::default()
        };
        Settings {
            model: default.map(str::to_owned),
            models: aliases
                .iter()
                .map(|(alias, target)| (alias.to_string(), target.to_string()))
                .collect(),
            providers: [("local".to_owned(), local)].into(),
            ..Settings::default()
        }
    }

    #[test]
    fn names_lead_to_models() {
        let settings = settings(
            Some("local/org/big:1b"),
            &[("quick", "fast"), ("opus", "anthropic/claude-next")],
        );
        for (wanted, expected) in [
            (None, "local/org/big:1b"),
            (Some("haiku"), "local/org/big:1b"),
            (Some("quick"), "local/org/big:1b"),
            (Some("opus"), "anthropic/claude-next"),
            (Some("anthropic/opus"), "anthropic/claude-next"),
            (Some("anthropic/haiku"), "anthropic/claude-haiku-5-5"),
            (Some("ollama"), "ollama/llama3.2"),
        ] {
            assert_eq!(choose(&settings, wanted).unwrap().to_string(), expected);
        }
        assert_eq!(
            choose(&settings, None).unwrap().address(),
            "http://127.0.0.1:1/v1"
        );
        assert!(
            ["LOCAL_KEY", "OPENAI_API_KEY"]
                .iter()
                .all(|key| key_variables(&settings).iter().any(|name| name == key))
        );
    }

    #[test]
    fn known_providers_have_an_api_and_a_key() {
        for (name, api, key) in [
            ("anthropic", Api::Anthropic, Some("ANTHROPIC_API_KEY")),
            ("openai", Api::Responses, Some("OPENAI_API_KEY")),
            ("ollama", Api::Ollama, None),
            ("gemini", Api::OpenAi, Some("GEMINI_API_KEY")),
            ("openrouter", Api::OpenAi, Some("OPENROUTER_API_KEY")),
            ("mistral", Api::OpenAi, Some("MISTRAL_API_KEY")),
            ("deepseek", Api::OpenAi, Some("DEEPSEEK_API_KEY")),
            ("groq", Api::OpenAi, Some("GROQ_API_KEY")),
        ] {
            let model = resolve(&Settings::default(), name).unwrap();
            assert_eq!(model.api, api, "{name}");
            assert_eq!(model.key_variable.as_deref(), key, "{name}");
        }
    }

    #[test]
    fn only_a_model_that_runs_here_is_free() {
        let mut settings = settings(None, &[]);
        settings
            .providers
            .insert("groq".into(), settings.providers["local"].clone());
        for (name, price) in [
            ("local/m", Some(Price::FREE)),
            ("ollama/qwen3:8b", Some(Price::FREE)),
            ("ollama/gpt-oss:120b-cloud", None),
            ("ollama/glm-4.6:cloud", None),
            ("groq/m", None),
        ] {
            assert_eq!(resolve(&settings, name).unwrap().price, price, "{name}");
        }
    }

    #[test]
    fn a_name_that_leads_nowhere_says_why() {
        for (default, wanted, expected) in [
            (None, "openai/gpt", "no model has been chosen"),
            (Some("fast"), "fast", "leads back to"),
            (Some("local/a"), "locl/a", "no provider named `locl`"),
            (Some("local/a"), "local", "which of the provider's models"),
            (Some("local/a"), "gpt-5", "not a model alias"),
        ] {
            let error = choose(&settings(default, &[]), Some(wanted)).unwrap_err();
            assert!(error.message.contains(expected), "{error}");
        }
    }
}
