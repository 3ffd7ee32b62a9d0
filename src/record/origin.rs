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

/// Ends the input's name in the origin of a correction or a retraction. No Kafka topic has it in its name.
const GENERATION_MARK: char = '~';

/// The input that the topic of an origin stands for.
pub fn input_named(topic: &str) -> &str {
    topic.split_once(GENERATION_MARK).map_or(topic, |(input, _)| input)
}

impl Origin<'_> {
    /// How many repairs lie between the event and a copy with this origin.
    pub fn generation(&self) -> u32 {
        self.topic.split_once(GENERATION_MARK).and_then(|(_, number)| number.parse().ok()).unwrap_or(0)
    }

    /// That of the input record, also for a correction or a retraction.
    pub fn original(&self) -> Origin<'_> {
        Origin { topic: input_named(&self.topic).into(), ..*self }
    }

    /// That of a correction. It keeps the form of an origin, which consumers may parse.
    pub fn in_generation(&self, generation: u32) -> Origin<'static> {
        self.marked((generation > 0).then(|| generation.to_string()))
    }

    /// That of the retraction of a copy with this origin.
    pub fn of_retraction(&self) -> Origin<'static> {
        self.marked(Some(format!("r{}", self.generation())))
    }

    fn marked(&self, mark: Option<String>) -> Origin<'static> {
        let input = input_named(&self.topic);
        let topic = mark.map_or_else(|| input.to_owned(), |mark| format!("{input}{GENERATION_MARK}{mark}"));
        Origin { topic: topic.into(), ..*self }
    }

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
    fn a_correction_and_a_retraction_have_origins_of_their_own_that_lead_back() {
        let first: Origin = "a.b/0/42/7".parse().unwrap();
        let second = first.in_generation(2);
        let texts =
            [&first.in_generation(0), &second, &first.of_retraction(), &second.of_retraction()].map(Origin::text);
        assert_eq!(texts, ["a.b/0/42/7", "a.b~2/0/42/7", "a.b~r0/0/42/7", "a.b~r2/0/42/7"]);
        assert_eq!((second.generation(), second.of_retraction().original()), (2, first));
    }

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
