//! The fields of `mode: http`.

use super::field::Field;
use super::names::Names;
use crate::domain::HttpAction;
use crate::error::Error;
use crate::http_client;

const METHODS: &[&str] = &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// The pairs of fields that cannot stand together. `form` and `files` can, and make one multipart body.
const EXCLUSIVE: &[(&str, &str)] = &[
    ("json", "form"),
    ("json", "files"),
    ("json", "body"),
    ("form", "body"),
    ("files", "body"),
];

/// Reads a request. Only the fields that are sent see `with_secrets`; paths and `result` see just `names`.
pub fn read(tool: &Field, names: &Names, with_secrets: &Names) -> Option<HttpAction> {
    for (one, other) in EXCLUSIVE {
        if tool.has(one)
            && let Some(field) = tool.get(other)
        {
            let hint = format!("remove `{one}` or `{other}`");
            field.reject(Error::broken("a request has one body").hint(hint));
        }
    }
    if tool.has("save_to")
        && let Some(field) = tool.get("output")
    {
        field.reject(
            Error::broken("a download is saved as it is").hint("remove `output` or `save_to`"),
        );
    }
    let has_body = ["json", "form", "files", "body"]
        .iter()
        .any(|key| tool.has(key));
    let method = tool.get("method").and_then(|field| {
        field.parse(|text| match text.to_uppercase() {
            method if METHODS.contains(&method.as_str()) => Ok(method),
            _ => Err(Error::broken(format!("`{text}` is not a method"))
                .hint(format!("use one of {}", METHODS.join(", ")))),
        })
    });
    let pairs = |key| tool.has(key).then(|| with_secrets.arguments_of(tool, key));
    Some(HttpAction {
        method: method.unwrap_or_else(|| if has_body { "POST" } else { "GET" }.into()),
        headers: tool.map_of("headers", |name, value| {
            if let Err(error) = http_client::header(name, "") {
                value.reject(error);
                return None;
            }
            with_secrets.template(value)
        }),
        params: pairs("params"),
        json: tool.get("json").map(|body| with_secrets.value(&body)),
        form: pairs("form"),
        files: tool.has("files").then(|| names.arguments_of(tool, "files")),
        body: with_secrets.template_of(tool, "body"),
        save_to: names.template_of(tool, "save_to"),
        max_bytes: tool
            .get("max_bytes")
            .and_then(|size| size.number(1..=u64::MAX)),
        output: tool.parsed_of("output"),
        idempotent: tool.boolean_of("idempotent").unwrap_or(false),
        success_codes: tool.list_of("success_codes", |code| code.number(100..=599)),
        result: tool
            .get("result")
            .map(|result| names.with("response").value(&result)),
        url: with_secrets.url(&tool.require("url", "https://example.com/")?)?,
    })
}
