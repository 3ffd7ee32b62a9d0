//! A page in headless Chromium, for a test that stages things while it looks at the screen.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{eventually, node};

/// Selectors are Playwright's. Every call fails once the page has thrown an error, or broken its security policy.
pub struct Browser(RefCell<(Child, BufReader<ChildStdout>)>);

impl Browser {
    pub fn at(url: &str) -> Self {
        let mut child = node("browser.cjs").arg(url).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(RefCell::new((child, answers)))
    }

    fn try_act(&self, action: &Value) -> Option<Value> {
        let ((child, answers), mut line) = (&mut *self.0.borrow_mut(), String::new());
        writeln!(child.stdin.as_ref()?, "{action}").ok()?;
        answers.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    #[track_caller]
    fn act(&self, action: Value) -> Value {
        let mut answer = self.try_act(&action).expect("the browser answers");
        assert!(answer["error"].is_null(), "{action}: {}", answer["error"]);
        answer["value"].take()
    }

    /// Goes to a view's address, such as `#trust`.
    #[track_caller]
    pub fn open(&self, address: &str) {
        self.act(json!(["open", address]));
    }

    #[track_caller]
    pub fn reload(&self) {
        self.act(json!(["reload"]));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(json!(["click", selector]));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.act(json!(["fill", selector, text]));
    }

    #[track_caller]
    pub fn press(&self, key: &str) {
        self.act(json!(["press", key]));
    }

    /// The text of each element that is on screen now, with runs of white space as one space.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts: Vec<String> = serde_json::from_value(self.act(json!(["texts", selector]))).unwrap();
        texts.iter().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// Waits for an element with this in its text, and gives the whole text.
    #[track_caller]
    pub fn sees(&self, selector: &str, wanted: &str) -> String {
        eventually(&format!("{wanted:?} in `{selector}`"), || {
            self.texts(selector).into_iter().find(|text| text.contains(wanted))
        })
    }

    /// Waits until the elements' texts are exactly these.
    #[track_caller]
    pub fn sees_only(&self, selector: &str, wanted: &[&str]) {
        eventually(&format!("{wanted:?} as `{selector}`"), || self.texts(selector) == wanted);
    }

    /// Saves a picture, if `SEMROUTE_TEST_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        if let Ok(folder) = std::env::var("SEMROUTE_TEST_SCREENSHOTS") {
            self.act(json!(["screenshot", format!("{folder}/{name}.png")]));
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.try_act(&json!(["texts", "body"])).unwrap_or_default();
            eprintln!("--- on screen\n{}", screen["value"][0].as_str().unwrap_or_default());
        }
        // The end of its input has it close Chromium, which a kill would leave running.
        let (child, _) = self.0.get_mut();
        drop(child.stdin.take());
        let _ = child.wait();
    }
}
