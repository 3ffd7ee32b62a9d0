//! The console's files, built into the binary.

use axum::{Router, http::header, routing::get};

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("console/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "icon.svg" "base.css" "views.css" "flow.css"
    "main.js" "api.js" "session.js" "health.js" "place.js" "dom.js" "parts.js" "pages.js" "format.js"
    "flow.js" "flow-rates.js" "flow-tiles.js" "flow-graph.js" "flow-folding.js" "flow-picture.js"
    "held.js" "held-details.js" "held-keys.js" "explain.js" "concepts.js" "concept-details.js" "trust.js"
    "probation.js"
};

/// They hold no data, so they need no token: the page asks for it.
pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let path = if name == "index.html" { "/".to_owned() } else { format!("/console/{name}") };
        router.route(&path, get(move || async move { ([(header::CONTENT_TYPE, media_type)], text) }))
    })
}
