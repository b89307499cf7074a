//! Builds a request from a definition and its input, with each value encoded for where it goes.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;

use super::local_files;
use crate::domain::{HttpAction, Variables, plain_text};
use crate::error::{Context, Result};
use crate::http_client;
use crate::pipeline::gate::Permit;
use crate::pipeline::render::{address, pairs};

/// A request that can be sent again, as a redirect may ask.
pub struct HttpRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Body>,
}

pub enum Body {
    Json(Value),
    Text(String),
    Form(Vec<(String, String)>),
    Multipart {
        fields: Vec<(String, String)>,
        files: Vec<(String, PathBuf)>,
    },
}

impl HttpRequest {
    pub fn build(permit: &Permit, action: &HttpAction) -> Result<Self> {
        let variables = permit.variables_with_secrets();
        let mut headers = HeaderMap::new();
        for (name, template) in &action.headers {
            let value = template
                .evaluate(&variables)
                .map_err(|error| error.within(format!("headers {name}")))?;
            if !value.is_null() {
                headers.extend([http_client::header(name, &plain_text(&value))?]);
            }
        }
        let method = action.method.parse().context(|| "method".into())?;
        Ok(Self {
            method,
            url: address(action, &variables)?,
            headers,
            body: Body::build(permit, action, &variables)?,
        })
    }

    pub async fn builder(&self) -> Result<RequestBuilder> {
        let client = http_client::shared(&self.url)?;
        let mut headers = self.headers.clone();
        // Without the header a server may choose any compression.
        headers
            .entry(ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static("identity"));
        let builder = client.request(self.method.clone(), self.url.clone());
        let builder = match &self.body {
            None if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) => {
                builder.header(reqwest::header::CONTENT_LENGTH, 0)
            }
            None => builder,
            Some(Body::Json(value)) => builder.json(value),
            Some(Body::Form(fields)) => builder.form(fields),
            Some(Body::Text(text)) => builder
                .header(
                    CONTENT_TYPE,
                    HeaderValue::from_static("text/plain; charset=utf-8"),
                )
                .body(text.clone()),
            Some(Body::Multipart { fields, files }) => {
                let mut form = Form::new();
                for (name, value) in fields {
                    form = form.text(name.clone(), value.clone());
                }
                for (name, path) in files {
                    let part = Part::file(path)
                        .await
                        .context(|| format!("cannot read {}", path.display()))?;
                    form = form.part(name.clone(), part.file_name(name_for_header(path)));
                }
                // A `Content-Type` from the definition would lack the boundary.
                headers.remove(CONTENT_TYPE);
                builder.multipart(form)
            }
        };
        Ok(builder.headers(headers))
    }
}

impl Body {
    fn build(permit: &Permit, action: &HttpAction, variables: &Variables) -> Result<Option<Self>> {
        let fields = pairs("form", action.form.as_ref(), variables)?;
        let body = if let Some(json) = &action.json {
            Self::Json(
                json.evaluate(variables)
                    .map_err(|error| error.within("json"))?,
            )
        } else if let Some(text) = &action.body {
            Self::Text(
                text.render(variables)
                    .map_err(|error| error.within("body"))?,
            )
        } else if action.files.is_some() {
            let mut files = Vec::new();
            for (name, path) in pairs("files", action.files.as_ref(), permit.variables())? {
                files.push((name, local_files::to_upload(permit, &path)?));
            }
            Self::Multipart { fields, files }
        } else if action.form.is_some() {
            Self::Form(fields)
        } else {
            return Ok(None);
        };
        Ok(Some(body))
    }
}

/// Percent-encodes control characters, as browsers do line breaks. reqwest would send them as they are.
fn name_for_header(file: &Path) -> String {
    let encoded = |letter: char| {
        if letter.is_ascii_control() {
            format!("%{:02X}", u32::from(letter))
        } else {
            letter.into()
        }
    };
    file.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .chars()
        .map(encoded)
        .collect()
}

/// Names the request in errors. It stops at the host: the rest often holds a key, in a spelling that masking may not
/// know.
impl Display for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.method,
            self.url.origin().ascii_serialization()
        )
    }
}
