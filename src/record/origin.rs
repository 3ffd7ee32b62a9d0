use std::{borrow::Cow, fmt, str::FromStr};

use crate::ids::Invalid;

/// Where an event entered: `TOPIC/PARTITION/OFFSET`, and `/INDEX` for an element of its record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin<'a> {
    pub topic: Cow<'a, str>,
    pub partition: i32,
    pub offset: i64,
    pub element: Option<u32>,
}

impl Origin<'_> {
    /// Written for every routed record, so it stays clear of `fmt`.
    pub fn text(&self) -> String {
        let mut text = String::with_capacity(self.topic.len() + 32);
        text.push_str(&self.topic);
        for number in [self.partition.into(), self.offset].into_iter().chain(self.element.map(i64::from)) {
            text.push('/');
            text.push_str(itoa::Buffer::new().format(number));
        }
        text
    }
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

impl FromStr for Origin<'static> {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read = || {
            let mut parts = text.split('/');
            let origin = Origin {
                topic: parts.next().filter(|topic| !topic.is_empty())?.to_owned().into(),
                partition: parts.next()?.parse().ok().filter(|partition| *partition >= 0)?,
                offset: parts.next()?.parse().ok().filter(|offset| *offset >= 0)?,
                element: parts.next().map(str::parse).transpose().ok()?,
            };
            parts.next().is_none().then_some(origin)
        };
        read().ok_or_else(|| "an origin is TOPIC/PARTITION/OFFSET, such as orders/0/42".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_reads_back_as_written() {
        for text in ["a.b/0/42", "a/3/9007199254740993/7"] {
            assert_eq!(text.parse::<Origin>().unwrap().text(), text);
        }
        for text in ["a/0", "/0/1", "a/x/1", "a/0/-1", "a/0/1/2/3"] {
            assert!(text.parse::<Origin>().is_err(), "{text}");
        }
    }
}
