//! The settings of a topic or a broker, as DescribeConfigs gives them.

use std::collections::HashMap;

#[derive(Default)]
pub struct Settings(pub(super) HashMap<String, Setting>);

pub(super) struct Setting {
    pub value: String,
    pub is_own: bool,
}

impl Settings {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|setting| setting.value.as_str())
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.text(name)?.parse().ok()
    }

    /// None unless it is set on the topic, and is not the broker's default.
    pub fn own(&self, name: &str) -> Option<&str> {
        self.0.get(name).filter(|setting| setting.is_own).map(|setting| setting.value.as_str())
    }
}
