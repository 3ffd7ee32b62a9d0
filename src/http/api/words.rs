//! The `q` of a search.

use crate::resolver::normalize;

/// With no word, everything is found.
#[derive(Clone, Default, PartialEq)]
pub struct Words(Vec<String>);

impl Words {
    pub fn of(search: Option<&str>) -> Self {
        let mut words: Vec<_> = normalize(search.unwrap_or_default()).split_whitespace().map(str::to_owned).collect();
        words.sort_unstable();
        words.dedup();
        Self(words)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn occur_in(&self, text: impl FnOnce() -> String) -> bool {
        self.is_empty() || self.lacking_in(&text()).is_empty()
    }

    /// The words that another text would have to have.
    pub fn lacking_in(&self, text: &str) -> Self {
        let text = normalize(text);
        Self(self.0.iter().filter(|word| !text.contains(*word)).cloned().collect())
    }
}
