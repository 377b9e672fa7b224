//! Headless Chromium, driven by its DevTools protocol over a pipe.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium takes commands on descriptor 3 and answers on 4. It can reach no host but loopback.
/// Its sandbox does not start as root or in most containers. A sandboxed frame stays in its page's
/// process, where this session can look into it.
const START: &str = r#"exec timeout 600 chromium --headless --remote-debugging-pipe --no-sandbox \
    --disable-gpu --disable-dev-shm-usage --disable-background-networking --no-first-run \
    --disable-component-update --no-proxy-server --hide-scrollbars --user-data-dir="$0" \
    --disable-features=IsolateSandboxedIframes \
    --host-resolver-rules="MAP * ~NOTFOUND, EXCLUDE 127.0.0.1" about:blank 3<&0 4>&1 >&2"#;

/// Long enough that only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(60);

/// One page in a browser of its own.
pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    sent: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    /// Opens `url`, and waits until it has loaded.
    pub fn open(url: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", START]).arg(profile.path());
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = piped.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser =
            Self { child, answers, session: None, sent: 0, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280, 1000).call("Page.navigate", json!({"url": url}));
        while browser.eval("location.href != 'about:blank' && document.readyState") != "complete" {
            std::thread::sleep(Duration::from_millis(20));
        }
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.ask(method, params);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        let mut command = json!({"id": self.sent, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert!(bytes.pop() == Some(0), "chromium ended, or is not on the PATH");
            let message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.sent {
                return message;
            }
            self.events.push(message);
        }
    }

    /// The value of a script.
    #[track_caller]
    pub fn eval(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut result = self.call("Runtime.evaluate", params);
        assert!(result["exceptionDetails"].is_null(), "{script}: {result:#}\n{:#?}", self.errors());
        result["result"]["value"].take()
    }

    /// The value of a script in the page's only frame, or null while that is not there or throws.
    pub fn eval_in_frame(&mut self, script: &str) -> Value {
        let tree = self.call("Page.getFrameTree", json!({}));
        let frame = &tree["frameTree"]["childFrames"][0]["frame"]["id"];
        let mut contexts = self.events.iter().map(|event| &event["params"]["context"]);
        let context = contexts.rfind(|it| frame.is_string() && it["auxData"]["frameId"] == *frame);
        let Some(id) = context.map(|it| it["id"].clone()) else { return Value::Null };
        let params = json!({
            "expression": script, "contextId": id, "returnByValue": true, "awaitPromise": true,
        });
        let mut answer = self.ask("Runtime.evaluate", params);
        let has_thrown = answer["result"]["exceptionDetails"].is_object();
        if has_thrown { Value::Null } else { answer["result"]["result"]["value"].take() }
    }

    /// Waits until `holds` is true. `what` names it in the failure.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&mut Self) -> bool) -> &mut Self {
        let start = Instant::now();
        while !holds(self) {
            if start.elapsed() > TIMEOUT {
                let text = self.eval("document.body.innerText");
                panic!("never saw {what} in {text}\n{:#?}", self.errors());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        self
    }

    /// Waits until an element that fits `selector` has `text` in it.
    #[track_caller]
    pub fn comes_to_show(&mut self, selector: &str, text: &str) -> &mut Self {
        let shows = |page: &mut Self| page.texts(selector).iter().any(|it| it.contains(text));
        self.until(&format!("{text:?} in {selector}"), shows)
    }

    /// Goes to `url`, as if it were typed.
    pub fn go(&mut self, url: &str) -> &mut Self {
        self.call("Page.navigate", json!({"url": url}));
        self
    }

    /// The text of each element that fits `selector`.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(self.eval(&format!("{all}.map(it => it.textContent)"))).unwrap()
    }

    /// Asserts that an element that fits `selector` has `text` in it.
    #[track_caller]
    pub fn shows(&mut self, selector: &str, text: &str) -> &mut Self {
        let texts = self.texts(selector);
        let found = texts.iter().any(|found| found.contains(text));
        assert!(found, "expected {text:?} in {selector}: {texts:#?}\n{:#?}", self.errors());
        self
    }

    /// Clicks the middle of an element with the mouse.
    #[track_caller]
    pub fn click(&mut self, selector: &str) -> &mut Self {
        let at = self.eval(&format!(
            "{{ const it = document.querySelector({}); it.scrollIntoView({{block: 'nearest'}});
                const box = it.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
        self
    }

    /// Presses a key, such as `j` or `End`.
    pub fn press(&mut self, key: &str) -> &mut Self {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            "Tab" => ("", 9),
            _ if key.len() == 1 => (key, 0),
            _ => ("", 0),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
        self
    }

    /// Presses the key of each character.
    pub fn types(&mut self, text: &str) -> &mut Self {
        text.chars().fold(self, |browser, key| browser.press(&key.to_string()))
    }

    /// Gives the window this size.
    pub fn resize(&mut self, width: u32, height: u32) -> &mut Self {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
        self
    }

    /// Emulates a system that prefers the `light` or the `dark` color scheme.
    pub fn prefer(&mut self, scheme: &str) -> &mut Self {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.call("Emulation.setEmulatedMedia", json!({"features": features}));
        self
    }

    /// Saves a picture of the whole page, where `FORGE_SCREENSHOTS` names a folder.
    pub fn screenshot(&mut self, name: &str) -> &mut Self {
        if let Some(folder) = env::var_os("FORGE_SCREENSHOTS") {
            let shot = self.call("Page.captureScreenshot", json!({"captureBeyondViewport": true}));
            let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
            fs::write(Path::new(&folder).join(format!("{name}.png")), png).unwrap();
        }
        self
    }

    /// The address of each request so far.
    pub fn requests(&self) -> Vec<&str> {
        let sent = self.events.iter().filter(|it| it["method"] == "Network.requestWillBeSent");
        sent.filter_map(|event| event["params"]["request"]["url"].as_str()).collect()
    }

    /// The exceptions so far, and all that the browser complained of, blocked requests included.
    pub fn errors(&self) -> Vec<&Value> {
        let is_error = |event: &&Value| {
            event["method"] == "Runtime.exceptionThrown"
                || event["params"]["entry"]["level"] == "error"
        };
        self.events.iter().filter(is_error).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes the pipe, at which Chromium quits.
        let _ = self.child.wait();
    }
}
