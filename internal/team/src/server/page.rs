//! The dashboard: one page that holds no data, and whose script asks the API for all of it.

use std::sync::LazyLock;

use axum::{
    http::header::CONTENT_SECURITY_POLICY,
    response::{Html, IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use forge_harness_store::view::html;
use sha2::{Digest, Sha256};

const STYLE: &str = include_str!("web/dashboard.css");
/// Runs in a report's frame, after the report's own script.
const FRAMED: &str = include_str!("web/framed.js");
const SCRIPT: &str = concat!(
    include_str!("web/client.js"),
    include_str!("web/parts.js"),
    include_str!("web/trend.js"),
    include_str!("web/suites.js"),
    include_str!("web/runs.js"),
    include_str!("web/cases.js"),
    include_str!("web/loops.js"),
    include_str!("web/reviews.js"),
    include_str!("web/memory.js"),
    include_str!("web/jobs.js"),
    include_str!("web/main.js"),
);

struct Dashboard {
    html: String,
    policy: String,
}

static DASHBOARD: LazyLock<Dashboard> = LazyLock::new(|| {
    let script = format!("\"use strict\";\n{}{SCRIPT}", html::PARTS);
    let html = format!(
        "{}<style>\n{}{STYLE}</style>\n<script type=\"text/plain\" id=\"framed\">{FRAMED}</script>\n\
         <body>\n<noscript>The dashboard needs JavaScript.</noscript>\n<script>{script}</script>\n",
        include_str!("web/head.html"),
        html::STYLE,
    );
    // A report's frame inherits this policy, so its two scripts are named here too.
    let scripts = [&script, html::SCRIPT, FRAMED].map(script_hash).join(" ");
    let policy = format!(
        "default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    Dashboard { html, policy }
});

/// A script's hash for a content security policy. Browsers normalize line ends before hashing.
fn script_hash(script: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(script.replace("\r\n", "\n"))))
}

pub async fn dashboard() -> Response {
    ([(CONTENT_SECURITY_POLICY, &*DASHBOARD.policy)], Html(&*DASHBOARD.html)).into_response()
}

/// Serves a run's report in a sandbox, where it has its own origin and can run only our script.
pub fn report(page: Vec<u8>) -> Response {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        format!(
            "sandbox allow-scripts; default-src 'none'; script-src {}; style-src 'unsafe-inline'; \
             img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
            script_hash(html::SCRIPT)
        )
    });
    ([(CONTENT_SECURITY_POLICY, &**POLICY)], Html(page)).into_response()
}
