//! Renders a definition's templates. The executors and the preview both use this, so that they cannot disagree.

use chrono::SecondsFormat;
use reqwest::Url;
use serde_json::Value;

use super::request::Origin;
use crate::domain::{
    HttpAction, Object, Template, TemplateValue, Tool, Variables, plain_text, url_encoded,
};
use crate::error::Result;
use crate::workspace::Workspace;

/// What every template of a tool sees. An omitted parameter is `none`.
pub fn variables_for(
    workspace: &Workspace,
    origin: &Origin,
    tool: &Tool,
    input: &Object,
    is_sandboxed: bool,
) -> Variables {
    let mut variables = Variables::default();
    let env = workspace.env_view_for(tool, is_sandboxed);
    variables.set("today", &origin.time.today);
    let now = origin.time.now.with_timezone(&origin.time.zone);
    variables.set("now", &now.to_rfc3339_opts(SecondsFormat::Secs, false));
    for (name, value) in input {
        variables.set(name, value);
    }

    // Where a schema lets any parameter through, a caller's `env` must not stand in for PATH.
    let forges = |given: &Object| given.keys().any(|name| env.get(name).is_some());
    if input
        .get("env")
        .is_none_or(|given| given.as_object().is_some_and(forges))
    {
        variables.set_env(env);
    }
    workspace.provide_vars(&mut variables, tool.inclusion.as_ref());
    for parameter in tool.parameters().iter() {
        variables.set(&parameter.name, &input.get(&parameter.name));
    }
    variables
}

/// The arguments that one item of an argv gives. That is one, unless the item is a single `{{ expr }}`: then `none`
/// gives no argument, and a list gives several.
pub fn arguments(item: &Template, variables: &Variables) -> Result<Vec<String>> {
    Ok(match item.evaluate(variables)? {
        Value::Null => Vec::new(),
        Value::Array(items) => items
            .iter()
            .filter(|item| !item.is_null())
            .map(plain_text)
            .collect(),
        value => vec![plain_text(&value)],
    })
}

/// The `url` with the `params`.
pub fn address(action: &HttpAction, variables: &Variables) -> Result<Url> {
    let mut url = action
        .url
        .render_url(variables)
        .map_err(|error| error.within("url"))?;
    // Not `query_pairs_mut`, which spells a space and some marks in ways that would hide a secret from masking.
    let encoded = pairs("params", action.params.as_ref(), variables)?
        .into_iter()
        .map(|(name, value)| format!("{}={}", url_encoded(&name), url_encoded(&value)));
    let query: Vec<String> = url
        .query()
        .map(str::to_owned)
        .into_iter()
        .chain(encoded)
        .collect();
    let query = query.join("&");
    url.set_query(if query.is_empty() { None } else { Some(&query) });
    Ok(url)
}

/// The names and values of a map such as `params` or `form`. A name is left out when its value is `none`, and repeated
/// when that is a list.
pub fn pairs(
    field: &str,
    map: Option<&TemplateValue>,
    variables: &Variables,
) -> Result<Vec<(String, String)>> {
    let Some(map) = map else {
        return Ok(Vec::new());
    };
    let entries = map
        .evaluate_object(variables)
        .map_err(|error| error.within(field))?;
    let mut pairs = Vec::new();
    for (name, value) in entries {
        let values = if let Value::Array(items) = value {
            items
        } else {
            vec![value]
        };
        // A list makes copies of its name, which no template has counted.
        let copies = name.len().saturating_mul(values.len());
        variables
            .allowance
            .spend_on_text(copies)
            .map_err(|error| error.within(field))?;
        pairs.extend(
            values
                .iter()
                .filter(|value| !value.is_null())
                .map(|value| (name.clone(), plain_text(value))),
        );
    }
    Ok(pairs)
}
