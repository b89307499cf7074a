//! `mode: http`, against a server on loopback.

mod files;
mod sending;
mod trouble;

use crate::support::web::Web;
use crate::support::{Scratch, dedent};

const KEY: &str = "hunter2 key/+";

/// A workspace whose tool `call` has these fields, the parameters `a` and `b` and the secret `KEY`.
/// `vars.base` is the server.
fn calling(web: &Web, fields: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .settings(&format!("vars: {{base: '{}/'}}", web.url))
        .write(".env", format!("KEY='{KEY}'"));
    let url = if fields.contains("url:") {
        ""
    } else {
        "url: '{{ vars.base }}/x'\n"
    };
    let common = "secrets: [KEY]\ninput_schema: {properties: {a: {}, b: {}}}\n";
    scratch.tool("call", &format!("{url}{common}{}", dedent(fields)));
    scratch
}
