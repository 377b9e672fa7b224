use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{self, Receiver},
    thread,
};

use forge_harness_store::loops::IterationResult;
use serde_json::json;

use super::{Served, TOKEN, open, promotion, sample};
use crate::{browser::Browser, formats::HOSTILE};

/// Serves an empty page on another port. Gives its address, and each line that it is sent.
fn other_site() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (tell, heard)) =
        (format!("http://{}/", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let tell = tell.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                lines.take_while(|line| !line.is_empty()).for_each(|line| drop(tell.send(line)));
                let page = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Other</h1>";
                let _ = stream.write_all(page.as_bytes());
            });
        }
    });
    (url, heard)
}

#[test]
#[ignore = "needs chromium"]
fn a_site_on_another_port_can_neither_read_nor_act_for_one_who_is_signed_in() {
    let (served, (other, heard)) = (Served::new(), other_site());
    let key = served.push_run(promotion(1, "c1", false));
    let mut page = open(&served, "sign-in");
    let review = json!(served.url(&format!("/api/runs/{key}/review")));
    let read = format!("fetch({review}).then(it => it.status, () => 'blocked')");
    assert_eq!(page.sign_in().eval(&read), 200);

    page.go(&other).comes_to_show("h1", "Other");
    assert_eq!(page.eval(&read), "blocked");
    assert_eq!(page.eval("localStorage.length + document.cookie"), "0");
    let events = json!(served.url("/api/events"));
    let listen = format!(
        "new Promise(end => Object.assign(new EventSource({events}), \
         {{onopen: () => end('open'), onerror: () => end('blocked')}}))"
    );
    assert_eq!(page.eval(&listen), "blocked");

    let form =
        json!(json!({"decision": "approve", "name": "Other", "reason": "Mine."}).to_string());
    for options in [
        json!({"mode": "no-cors", "credentials": "include"}),
        // Not even a token that has leaked works from there.
        json!({"headers": {"Content-Type": "application/json", "Authorization": format!("Bearer {TOKEN}")}}),
    ] {
        page.eval(&format!(
            "fetch({review}, {{method: 'POST', body: {form}, ...{options}}}).catch(() => 0)"
        ));
    }
    page.eval(&format!(
        "new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), \
         {{onload, src: {}}})))",
        json!(served.url("/"))
    ));
    assert_ne!(page.eval_in_frame("typeof route"), "function");
    page.eval(&format!(
        "document.body.appendChild(Object.assign(document.createElement('form'), \
         {{method: 'POST', action: {review}}})).submit()"
    ));
    page.comes_to_show("body", "requests from other sites are refused");

    assert_eq!(served.get("/api/reviews")["items"], json!([]));
    let heard: Vec<_> = heard.try_iter().collect();
    assert!(heard.iter().any(|line| line.starts_with("GET /")));
    assert!(!heard.iter().any(|line| line.contains(TOKEN) || line.starts_with("Cookie")));
}

#[test]
#[ignore = "needs chromium"]
fn pushed_text_stays_text_and_a_report_cannot_reach_the_dashboard() {
    const MARKUP: &str = "</script><img/src/onerror=top.ran=1><script>top.ran=1</script>";
    let served = Served::new();
    let mut run = promotion(1, MARKUP, true);
    let report = &mut run.page.report;
    report.cases = sample::run(1, "", &format!("{MARKUP}=1/2")).page.report.cases;
    (report.suite, report.reasons) = (MARKUP.into(), vec![HOSTILE.into()]);
    report.checkout.as_mut().unwrap().branch = Some(MARKUP.into());
    (run.subject, run.page.trials) = (Some(MARKUP.into()), vec![(7, format!("{MARKUP}\n"))]);
    let others = sample::run(1, "", "b=1/1 c=1/1 d=1/1 e=1/1 f=1/1 g=1/1 h=1/1");
    run.page.report.cases.extend(others.page.report.cases);
    let key = served.push_run(run);
    let mut improve = sample::improve_loop("discarded");
    let first = &mut improve.history.iterations[0];
    (first.diff, first.aims) = (Some(MARKUP.into()), vec![MARKUP.into()]);
    first.fate = IterationResult::Discarded { reason: MARKUP.into() };
    improve.history.branch = MARKUP.into();
    let improve = served.push_loop(improve);
    let suite = &served.get(&format!("/api/runs/{key}"))["suite"]["key"];
    let run = format!("runs/{key}");

    let mut page = open(&served, "sign-in");
    page.sign_in();
    let visit = |page: &mut Browser, path: &str| {
        page.eval("document.querySelector('main').replaceChildren()");
        page.go(&served.url(&format!("/#/{path}?")));
        page.comes_to_show("main", MARKUP).settle();
        assert_eq!(page.eval("[window.ran, document.images.length]"), json!([null, 0]), "{path}");
    };
    let case = format!("suites/{suite}/case?id={}&", MARKUP.replace('=', "%3D"));
    let (improve, suite) = (format!("loops/{improve}"), format!("suites/{suite}"));
    for path in ["runs", "", "loops", &improve, "reviews", &suite, &case, &run] {
        visit(&mut page, path);
    }
    page.report_shows("#reasons", "<script>alert(1)</script>");
    // Were script to run there after all, it would find nothing.
    let reach = "Promise.all([() => parent.document, () => localStorage, () => fetch(document.baseURI)] \
                 .map(async get => { try { await get(); return 'reached' } catch { return 'no' } }))";
    assert_eq!(page.eval_in_frame(reach), json!(["no", "no", "no"]));
    page.click("#reviewer").types(MARKUP).press("Tab").types(MARKUP).click("#refuse");
    page.comes_to_show("blockquote", MARKUP);
    visit(&mut page, "reviews/decided");

    page.go(&served.url(&format!("/api/{run}/report.html"))).comes_to_show("h1", "PROMOTE");
    assert_eq!(page.eval("[window.ran, origin]"), json!([null, "null"]));
}
