use forge_harness_tests::Repo;
use reqwest::Method;
use serde_json::json;

use super::{Served, TOKEN, TestDatabase, promotion, sample, serve};
use crate::cli;

#[test]
fn on_loopback_reading_is_free_and_every_write_needs_the_token() {
    let served = Served::new();
    assert!(served.output.starts_with("listening on http://127.0.0.1:"), "{}", served.output);
    assert!(!served.output.contains(TOKEN) && !served.output.contains("sign in"));
    let (client, key) = (&served.client, served.push_run(promotion(1, "c1", false)));
    client.get("/").send().is(200);
    client.get("/api/runs").send().is(200);

    let upload = sample::of_run(sample::run(2, "c2", "a=1/1")).pack().unwrap();
    let form = json!({"decision": "approve", "name": "A", "reason": "Fine."});
    let (review, in_query) =
        (format!("/api/runs/{key}/review"), format!("/api/runs?token={TOKEN}"));
    for path in ["/api/runs", "/api/loops", &in_query] {
        client.post(path).bytes(&*upload).send().fails(401, "FORGE_TOKEN");
    }
    let cookie = format!("token={TOKEN}");
    client.post(&review).header("cookie", &cookie).json(&form).send().fails(401, "Bearer");
    for wrong in [&TOKEN[1..], &TOKEN[..TOKEN.len() - 1], &format!("{TOKEN}x"), "x"] {
        client.post(&review).token(wrong).json(&form).send().fails(401, "not the server's");
    }
    client.request(Method::DELETE, &review).send().is(401);
    assert_eq!(served.get("/api/runs")["items"].as_array().unwrap().len(), 1);
    assert_eq!(served.get("/api/reviews")["items"], json!([]));
}

#[test]
fn in_others_reach_every_request_needs_the_token() {
    for option in ["--host 0.0.0.0", "--require-token"] {
        let served = Served::with(|command| command.args(option));
        let key = served.push_run(sample::run(1, "c1", "secret_case=1/1"));
        let report = format!("/api/runs/{key}/report.html");
        for path in ["/", "/api/health", "/api/runs", "/api/events", &report, "/nowhere"] {
            let reply = served.client.get(path).send();
            assert_eq!(reply.is(401).header("www-authenticate"), "Bearer");
            assert!(!reply.body.contains("secret_case") && !reply.body.contains(sample::REPO));
        }
        served.client.post("/api/sign-in").json(&json!({"code": ""})).send().is(401);
        served.client.get("/api/runs").header("host", "forge.example").token(TOKEN).send().is(200);

        let folder = Repo::empty();
        let check = || cli(folder.root(), &format!("serve --check --port {}", served.port));
        check().env("FORGE_TOKEN", TOKEN).run().exits(0);
        check().run().exits(2).says("401");
    }
}

#[test]
fn it_does_not_start_in_others_reach_without_a_strong_token() {
    let (database, folder) = (TestDatabase::new(), Repo::empty());
    for option in ["--host 0.0.0.0", "--require-token"] {
        for weak in ["", "hunter2-hunter2", &"ab12".repeat(16)] {
            let command = serve(folder.root(), &database, "--port 0").args(option);
            command.env("FORGE_TOKEN", weak).run().exits(2).says("openssl rand -hex 32");
        }
    }
    let spaced = serve(folder.root(), &database, "--port 0").env("FORGE_TOKEN", "two words");
    spaced.run().exits(2).says("has a space").omits("two words");
}

#[test]
fn the_printed_link_holds_a_code_that_buys_the_token_once() {
    let served = Served::with(|command| command.env("FORGE_TOKEN", ""));
    let code = served.link().split_once("#code=").unwrap().1;
    let sign_in = |code: &str| served.client.post("/api/sign-in").json(&json!({"code": code}));

    served.client.post("/api/runs").token(code).send().is(401);
    sign_in("guess").send().is(401);
    sign_in(code).header("sec-fetch-site", "same-site").send().is(403);
    let signed_in = sign_in(code).send().is(200).json();
    let token = signed_in["token"].as_str().unwrap();
    assert!(token.len() >= 32 && !served.output.contains(token), "{}", served.output);
    sign_in(code).send().fails(401, "has been used");
    served.client.post("/api/sign-in").json(&json!({})).send().is(401);
    served.client.post("/api/runs").token(token).send().fails(400, "gzip");
}

#[test]
fn another_name_for_loopback_or_a_proxy_is_refused() {
    let served = Served::new();
    let with = |name, value| served.client.get("/api/runs").header(name, value).send();
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:9000", "[::1]:80"] {
        with("host", host).is(200);
    }
    for host in ["rebound.example", "localhost.example:80", "127.0.0.1.example", "0.0.0.0", ""] {
        with("host", host).fails(403, "only to localhost");
    }
    with("x-forwarded-for", "192.0.2.1").fails(403, "--require-token");
}

#[test]
fn another_site_is_refused_even_with_the_token_but_may_link_to_the_page() {
    let served = Served::new();
    let get = |path| served.client.get(path).token(TOKEN);
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        get("/api/runs").header(name, value).send().fails(403, "other sites");
        let opened = |path, as_a| get(path).header(name, value).header("sec-fetch-dest", as_a);
        opened("/", "document").send().is(200);
        opened("/", "iframe").send().is(403);
        opened("/api/runs", "document").send().is(403);
        let asking = served.client.request(Method::OPTIONS, "/api/runs").header(name, value).send();
        assert_eq!(asking.is(403).header("access-control-allow-origin"), "");
    }
    get("/api/runs").header("origin", &served.url("")).send().is(200);
}

#[test]
fn no_response_can_be_framed_sniffed_or_kept() {
    let served = Served::new();
    let report = format!("/api/runs/{}/report.html", served.push_run(promotion(1, "c1", false)));
    for path in ["/", "/api/runs", &report, "/nowhere"] {
        let reply = served.client.get(path).send();
        let policy = reply.header("content-security-policy");
        assert!(policy.contains("frame-ancestors 'none'") && policy.contains("default-src 'none'"));
        assert_eq!(policy.contains("sandbox"), path != "/", "{path}: {policy}");
        assert!(!policy.contains("allow-same-origin") && !policy.contains("script-src 'unsafe"));
        assert_eq!(reply.header("x-content-type-options"), "nosniff");
        assert_eq!(reply.header("referrer-policy"), "no-referrer");
        assert_eq!(reply.header("cache-control"), "no-store");
    }
}
