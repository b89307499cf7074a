//! Renders a template as a URL in which each value stays inside the part that its author put it in.

use std::sync::LazyLock;

use minijinja::Environment;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;

use super::{Template, Variables, engine};
use crate::error::{Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// The character on both sides of each value in the rendered text. Encoding keeps it out of the values.
const MARK: char = '\u{1}';

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = engine::environment();
    environment.set_formatter(|out, state, value| {
        let text = engine::printed(state, value)?;
        if value.is_safe() {
            out.write_str(&text.replace(MARK, "%01"))?;
        } else {
            write!(out, "{MARK}{}{MARK}", url_encoded(&text))?;
        }
        Ok(())
    });
    // What its author has encoded must not be encoded again.
    environment.add_filter("urlencode", |value: &minijinja::Value| {
        minijinja::filters::urlencode(value).map(minijinja::Value::from_safe_string)
    });
    environment
});

/// Text as one part of a path or a query.
pub fn url_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Template {
    /// A value at the very start is the whole address, or its base, and is taken as it is.
    pub fn render_url(&self, variables: &Variables) -> Result<Url> {
        let text = assemble(self.render_in(&ENVIRONMENT, variables)?.trim())?;
        let refuse = |why: String| Error::failed(format!("`{text}` is not a web address: {why}"));
        match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Err(cause) if text.starts_with("http") && text.contains("://") => {
                Err(refuse(cause.to_string()))
            }
            _ => Err(refuse("it must start with http:// or https://".into())),
        }
    }
}

/// Joins the author's text and the marked values, checking each value for the part of the URL that it lands in.
fn assemble(marked: &str) -> Result<String> {
    let pieces: Vec<&str> = marked.split(MARK).collect();
    let mut url = pieces[0].to_owned();
    // Where each value that lies in the path starts.
    let mut in_path = Vec::new();
    for (index, pair) in pieces[1..].chunks(2).enumerate() {
        let encoded = pair[0];
        let following = pair.get(1).copied().unwrap_or_default();
        let value = percent_decode_str(encoded).decode_utf8_lossy();
        let is_before_path = url
            .split_once("://")
            .is_none_or(|(_, rest)| !rest.contains(['/', '?', '#']));
        let is_credential = || {
            let mut rest = pieces[2 * index + 2..]
                .iter()
                .flat_map(|piece| piece.chars());
            rest.find(|letter| "/?#@".contains(*letter)) == Some('@')
        };
        if url.is_empty() {
            url.push_str(if following.starts_with('/') {
                value.trim_end_matches('/')
            } else {
                &value
            });
        } else if is_before_path && !is_credential() {
            url.push_str(host_part(&value, url.ends_with(['/', '@']))?);
        } else {
            if !url.contains(['?', '#']) {
                in_path.push(url.len());
            }
            url.push_str(encoded);
        }
        url.push_str(following);
    }
    for at in in_path {
        let start = url[..at].rfind('/').map_or(0, |slash| slash + 1);
        // No spelling of these survives: servers and parsers alike take them for steps along the path.
        if let Some(dots @ ("." | "..")) = url[start..].split(['/', '?', '#']).next() {
            return Err(Error::failed(format!(
                "the value `{dots}` cannot be a part of a path"
            )));
        }
    }
    Ok(url)
}

/// After the start of a host, a dot would let a value append a domain of its own.
fn host_part(value: &str, starts_host: bool) -> Result<&str> {
    let allowed = if starts_host { "-_.:[]" } else { "-_" };
    if value
        .chars()
        .all(|letter| letter.is_alphanumeric() || allowed.contains(letter))
    {
        return Ok(value);
    }
    Err(Error::failed(format!(
        "the value `{value}` cannot be a part of a host's name"
    ))
    .hint("if it belongs to the path, write a `/` before it in the `url`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_in_its_part() {
        let cases = [
            (
                "http://h/{{ v }}?q={{ v }}",
                "a/b?c#&=é +",
                Ok("http://h/a%2Fb%3Fc%23%26%3D%C3%A9%20%2B?q=a%2Fb%3Fc%23%26%3D%C3%A9%20%2B"),
            ),
            ("{{ v }}", "https://h/a?b=c%20d", Ok("https://h/a?b=c%20d")),
            (
                "{{ v }}/x/{{ 'a b' }}\n",
                "http://h:1/v1/",
                Ok("http://h:1/v1/x/a%20b"),
            ),
            (
                "http://{{ v }}/x",
                "127.0.0.1:81",
                Ok("http://127.0.0.1:81/x"),
            ),
            (
                "http://me:{{ v }}@h/",
                "p@/ss",
                Ok("http://me:p%40%2Fss@h/"),
            ),
            (
                "http://h/{{ v | urlencode }}",
                "a b/c",
                Ok("http://h/a%20b/c"),
            ),
            ("http://h/{{ v | safe }}", "a/b?c=d", Ok("http://h/a/b?c=d")),
            ("http://h/?q={{ v }}", "..", Ok("http://h/?q=..")),
            ("http://h/{{ v }}", "\u{1}/\u{1}", Ok("http://h/%01%2F%01")),
            ("http://h/a/{{ v }}/b", "..", Err("part of a path")),
            ("http://h/a/{{ v }}{{ v }}", ".", Err("part of a path")),
            ("http://{{ v }}.h/", "other/", Err("host's name")),
            ("http://h{{ v }}", ".other", Err("host's name")),
            ("http://h{{ v }}", "@other", Err("host's name")),
            ("{{ v }}", "file:///x", Err("must start with http")),
        ];
        for (source, value, expected) in cases {
            match (
                Template::new(source).render_url(&Variables::default().with("v", &value)),
                expected,
            ) {
                (Ok(url), Ok(expected)) => assert_eq!(url.as_str(), expected),
                (Err(error), Err(expected)) => assert!(error.message.contains(expected), "{error}"),
                (got, _) => panic!("{source} with {value}: {got:?}"),
            }
        }
    }
}
