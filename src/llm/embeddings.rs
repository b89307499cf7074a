//! Turns texts into vectors, through the `/embeddings` of OpenAI's API, which local servers speak too.

use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Model;
use crate::domain::{Api, Settings, Span, Usage};
use crate::error::{Code, Error, Result};
use crate::stop::Stop;
use crate::{http_client, limits, runtime, text};

const ATTEMPTS: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(500);

pub struct Encoder {
    pub model: Model,
    key: Option<String>,
}

#[derive(Default, Deserialize)]
struct EmbeddingsResponse {
    data: Vec<Embedding>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Encoder {
    /// `variable` looks a name up where keys are kept. Nothing is sent yet.
    pub fn new(
        settings: &Settings,
        name: &str,
        variable: impl Fn(&str) -> Result<Option<String>>,
    ) -> Result<Self> {
        let model = super::resolve(settings, name)?;
        if model.api == Api::Anthropic
            || !(name.contains('/') || settings.models.contains_key(name))
        {
            return Err(Error::usage(format!("`{name}` is not an embedding model"))
                .hint("name one such as ollama/all-minilm or openai/text-embedding-3-small"));
        }
        let key = match &model.key_variable {
            Some(name) => variable(name)?,
            None => None,
        };
        Ok(Self { model, key })
    }

    /// Gives a vector for each text, in order and all of one length, and the tokens that they took. `patience` is the
    /// timeout of each request.
    pub fn embed(
        &self,
        texts: &[String],
        patience: Span,
        stop: &Stop,
    ) -> Result<(Vec<Vec<f32>>, Usage)> {
        let model = &self.model;
        let bytes = self.post(&json!({"model": model.id, "input": texts}), patience, stop)?;

        let EmbeddingsResponse { mut data, usage } =
            serde_json::from_slice(&bytes).unwrap_or_default();
        data.sort_by_key(|item| item.index);
        let is_sound = |item: &Embedding| {
            !item.embedding.is_empty() && item.embedding.len() == data[0].embedding.len()
        };
        if data.len() != texts.len() || !data.iter().all(is_sound) {
            return Err(Error::failed(format!(
                "{model} did not answer with a vector for each text"
            )));
        }

        let input_tokens = usage["prompt_tokens"]
            .as_u64()
            .or(usage["total_tokens"].as_u64())
            .unwrap_or(0);
        let usage = Usage {
            input_tokens,
            output_tokens: 0,
        };
        let vectors = data.into_iter().map(|item| item.embedding).collect();
        Ok((vectors, usage))
    }

    /// Gives the body of a successful response. A rate limit or a fault of the server is tried again.
    fn post(&self, body: &Value, patience: Span, stop: &Stop) -> Result<Vec<u8>> {
        let model = &self.model;
        let mut url = model.base_url.clone();
        let base_path = model.base_url.path().trim_end_matches('/');
        url.set_path(&format!("{base_path}/embeddings"));
        let client = http_client::shared(&url)?;

        let mut attempt = 1;
        loop {
            let mut request = client.post(url.clone()).json(body);
            if let Some(key) = &self.key {
                request = request.bearer_auth(key.trim());
            }
            let outcome = runtime::block_on(&stop.with_timeout(Some(patience)), exchange(request));
            stop.check()?;
            let Ok(outcome) = outcome else {
                return Err(Error::failed(format!(
                    "{model} did not answer within {patience}"
                )));
            };
            let (status, delay, bytes) = outcome.map_err(|cause| {
                let cause = http_client::root_cause(&cause.without_url());
                Error::failed(format!(
                    "cannot reach {model} at {}: {cause}",
                    model.address()
                ))
            })?;
            if status.is_success() {
                return Ok(bytes);
            }

            let delay = delay.unwrap_or(FIRST_DELAY * attempt);
            let may_pass = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            if !may_pass || attempt == ATTEMPTS || delay > patience.duration() {
                return Err(self.refusal(status, &bytes));
            }
            stop.sleep(delay)?;
            attempt += 1;
        }
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Error {
        // The body of a 401 or 403 is not quoted, as it may repeat the key.
        let said = match (status.as_u16(), &self.model.key_variable) {
            (401 | 403, Some(variable)) => format!("check {variable}"),
            _ => text::shorten(&String::from_utf8_lossy(body), 200),
        };
        // These statuses may be about one of the texts. llama.cpp answers 500 to one that is too long.
        let code = match status.as_u16() {
            400 | 413 | 422 | 500 => Code::InvalidInput,
            _ => Code::Failed,
        };
        Error::new(
            code,
            format!("{} answered HTTP {}: {said}", self.model, status.as_u16()),
        )
    }
}

/// Sends the request. Gives the status, the wait that the service asks for, and the body.
async fn exchange(
    request: reqwest::RequestBuilder,
) -> reqwest::Result<(StatusCode, Option<Duration>, Vec<u8>)> {
    let mut response = request.send().await?;
    let mut bytes = Vec::new();
    while bytes.len() <= limits::VALUE_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok((
        response.status(),
        http_client::requested_delay(response.headers()),
        bytes,
    ))
}
