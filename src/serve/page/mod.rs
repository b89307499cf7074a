//! The page's files, embedded as they are. They hold no data, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!($name))),+] };
}

const INDEX: &str = "index.html";

#[rustfmt::skip]
const FILES: &[(&str, &str)] = files![
    "index.html", "icon.svg", "address.js", "api.js", "format.js", "live.js", "load.js", "main.js",
    "rights.js", "ui.js", "style/base.css", "style/parts.css", "style/views.css",
    "parts/action.js", "parts/approval.js", "parts/basics.js", "parts/calendar.js", "parts/call-tree.js",
    "parts/changes.js", "parts/chart.js", "parts/comparison.js", "parts/decision.js", "parts/form.js", "parts/graph.js", 
    "parts/health.js", "parts/input.js", "parts/log.js", "parts/pause.js", "parts/plan.js", "parts/prose.js", "parts/run-list.js",
    "parts/renewal.js", "parts/step-graph.js", "parts/terminal.js", "parts/transcript.js",
    "parts/trend.js", "parts/trigger-times.js", "parts/value.js",
    "views/approvals.js", "views/cards.js", "views/edit.js", "views/history.js", "views/run.js",
    "views/sign-in.js", "views/status.js", "views/tool.js", "views/tools.js", "views/triggers.js",
    "vendor/LICENSES.txt", "vendor/diff/array.js", "vendor/diff/base.js", "vendor/hooks.js", "vendor/htm.js",
    "vendor/markdown-it.js", "vendor/preact.js", "vendor/util/yield.js",
];

pub fn router() -> Router {
    let mut router = Router::new();
    for &(name, text) in FILES {
        let path = if name == INDEX {
            "/".into()
        } else {
            format!("/page/{name}")
        };
        let send = async move || ([(header::CONTENT_TYPE, media_type(name))], text);
        router = router.route(&path, get(send));
    }
    router
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("txt") => "text/plain; charset=utf-8",
        _ => "text/javascript; charset=utf-8",
    }
}
