//! The services that are known by name.

use crate::domain::Api;

pub struct KnownProvider {
    pub name: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    pub key_variable: Option<&'static str>,
    /// Whether the key may be missing when `base_url` is the user's own, such as a proxy's.
    pub key_is_optional_elsewhere: bool,
    /// The model that the provider's name alone stands for.
    pub default_id: &'static str,
    /// Short ids that the service itself does not take, each with the full id.
    pub families: &'static [(&'static str, &'static str)],
}

pub const OLLAMA_PORT: u16 = 11434;

/// A provider that speaks OpenAI's chat completions.
const fn compatible(
    name: &'static str,
    base_url: &'static str,
    key: &'static str,
    id: &'static str,
) -> KnownProvider {
    KnownProvider {
        name,
        api: Api::OpenAi,
        base_url,
        key_variable: Some(key),
        key_is_optional_elsewhere: true,
        default_id: id,
        families: &[],
    }
}

pub const KNOWN: [KnownProvider; 8] = [
    KnownProvider {
        name: "anthropic",
        api: Api::Anthropic,
        base_url: "https://api.anthropic.com",
        key_variable: Some("ANTHROPIC_API_KEY"),
        key_is_optional_elsewhere: false,
        default_id: "sonnet",
        families: &[
            ("haiku", "claude-haiku-5-5"),
            ("sonnet", "claude-sonnet-5-6"),
            ("opus", "claude-opus-5-6"),
        ],
    },
    KnownProvider {
        key_is_optional_elsewhere: false,
        ..compatible(
            "openai",
            "https://api.openai.com/v1",
            "OPENAI_API_KEY",
            "gpt-5.4-mini",
        )
    },
    KnownProvider {
        key_variable: None,
        ..compatible("ollama", "http://127.0.0.1:11434/v1", "", "llama3.2")
    },
    compatible(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "gemini-flash-latest",
    ),
    compatible(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openrouter/auto",
    ),
    compatible(
        "mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "mistral-small-latest",
    ),
    compatible(
        "deepseek",
        "https://api.deepseek.com/v1",
        "DEEPSEEK_API_KEY",
        "deepseek-flash",
    ),
    compatible(
        "groq",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "openai/gpt-oss-120b",
    ),
];

/// The API to use at an address that is known to have a better one than chat completions. A proxy that stands
/// in for such a service may have nothing else.
pub fn api_at(address: &reqwest::Url) -> Option<Api> {
    match address.host_str() {
        Some(host) if host.ends_with("api.openai.com") => Some(Api::Responses),
        _ if address.port() == Some(OLLAMA_PORT) => Some(Api::Ollama),
        _ => None,
    }
}
