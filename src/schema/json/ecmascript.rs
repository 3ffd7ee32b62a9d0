//! Reads a pattern as JavaScript does without its `u` flag (ECMA-262, annex B), and spells it so that `jsonschema`,
//! which expects the `u` flag's stricter grammar, means the same by it.
//!
//! The exception is a pattern with `\p{…}`, which was plainly written for that flag. It is read by code points.

use std::{collections::HashMap, fmt::Write};

const MAX_GROUP_NESTING: usize = 100;
const NOTHING: &str = r"[^\s\S]";
/// `\b` and `\B` for the linear engine, and for the backtracking one, whose own know only Unicode's words.
const BOUNDARIES: [(&str, &str); 2] =
    [(r"(?-u:\b)", r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))"), (r"(?-u:\B)", r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))")];
/// Rust's text has no surrogates, so each is stood in for by the private character this far above it.
const STAND_IN: u32 = 0x10_0000;

/// What a character past U+FFFF counts as.
#[derive(Clone, Copy, PartialEq)]
pub enum Counting {
    /// Two, as in JavaScript. The text to match has to pass through `in_code_units`.
    CodeUnits,
    CodePoints,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Effort {
    /// No look-around and no back-reference.
    Linear,
    /// Look-aheads right after the opening `^` alone, each of which is tried once.
    LooksAheadOnce,
    /// The rest of the text may be scanned again from each place in it.
    Quadratic,
}

pub struct Translation {
    pub text: String,
    pub counting: Counting,
    pub effort: Effort,
}

impl Translation {
    /// None if JavaScript refuses the pattern.
    pub fn of(pattern: &str, counting: Counting) -> Option<Self> {
        let names_property = |escape: &str| matches!(escape.as_bytes(), [b'p' | b'P', b'{', b'A'..=b'z', ..]);
        let has_property = pattern.split(r"\\").any(|part| part.split('\\').skip(1).any(names_property));
        let counting = if has_property { Counting::CodePoints } else { counting };
        let input: Vec<u32> = match counting {
            Counting::CodeUnits => pattern.encode_utf16().map(u32::from).collect(),
            Counting::CodePoints => pattern.chars().map(u32::from).collect(),
        };
        // What `\1` and `\k` mean depends on groups that may come later, so the first pass only finds those.
        let groups = Reader::new(&input, counting, has_property, None).finish()?.groups;
        let reader = Reader::new(&input, counting, has_property, Some(&groups)).finish()?;
        let mut translation = Self { text: reader.out, counting, effort: reader.effort };
        if translation.effort != Effort::Linear {
            translation.fit_for_backtracking();
        }
        Some(translation)
    }

    pub fn fit_for_backtracking(&mut self) {
        for (linear, backtracking) in BOUNDARIES {
            if self.text.contains(linear) {
                (self.text, self.effort) = (self.text.replace(linear, backtracking), Effort::Quadratic);
            }
        }
    }
}

/// The text with two stand-ins for each character past U+FFFF. None if it has no such character.
pub fn in_code_units(text: &str) -> Option<String> {
    let stand_in = |unit: u16| char::from_u32(unit.into()).or_else(|| char::from_u32(u32::from(unit) + STAND_IN));
    (!text.is_ascii() && text.bytes().any(|byte| byte >= 0xf0))
        .then(|| text.encode_utf16().filter_map(stand_in).collect())
}

#[derive(Default)]
struct Groups {
    /// For each capturing group, where in the input it ends.
    ends: Vec<usize>,
    numbers: HashMap<Vec<u32>, usize>,
}

/// What an escape or a member of a class stands for.
enum Item {
    Character(u32),
    /// Such as `\d`, as it is to be written.
    Set(String),
}

struct Reader<'a> {
    input: &'a [u32],
    at: usize,
    counting: Counting,
    has_property: bool,
    /// All groups, in the second pass.
    known: Option<&'a Groups>,
    groups: Groups,
    is_looking_behind: bool,
    /// Where the opening `^` and the look-aheads that follow it end.
    opening_end: Option<usize>,
    effort: Effort,
    out: String,
}

impl<'a> Reader<'a> {
    fn new(input: &'a [u32], counting: Counting, has_property: bool, known: Option<&'a Groups>) -> Self {
        let (at, groups, is_looking_behind, out) = Default::default();
        let (opening_end, effort) = (input.starts_with(&['^'.into()]).then_some(1), Effort::Linear);
        Self { input, at, counting, has_property, known, groups, is_looking_behind, opening_end, effort, out }
    }

    fn finish(mut self) -> Option<Self> {
        self.alternatives(0)?;
        (self.at == self.input.len()).then_some(self)
    }

    /// A surrogate comes as U+FFFD, which has no part in the syntax either.
    fn peek(&self) -> Option<char> {
        self.input.get(self.at).map(|unit| char::from_u32(*unit).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn next(&mut self) -> Option<u32> {
        self.input.get(self.at).copied().inspect(|_| self.at += 1)
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.input[self.at..].iter().copied().take(text.len()).eq(text.bytes().map(u32::from));
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    /// Reads on, and goes back if that fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.at;
        read(self).or_else(|| {
            self.at = start;
            None
        })
    }

    fn number(&mut self, radix: u32, digits: std::ops::RangeInclusive<usize>) -> Option<u32> {
        let digit = |unit: &u32| char::from_u32(*unit)?.to_digit(radix);
        let all = self.input[self.at..].iter().take(*digits.end()).map_while(digit);
        let (count, number) =
            all.fold((0, 0_u32), |(count, sum), digit| (count + 1, sum.saturating_mul(radix).saturating_add(digit)));
        digits.contains(&count).then_some(number).inspect(|_| self.at += count)
    }

    /// These and the next two say whether what they read can take up text.
    fn alternatives(&mut self, depth: usize) -> Option<bool> {
        let (mut takes_text, mut has_choice) = (false, false);
        while self.peek().is_some_and(|next| next != ')') {
            if self.eat("|") {
                has_choice = true;
                self.out.push('|');
            } else {
                takes_text |= self.term(depth)?;
            }
        }
        if depth == 0 && has_choice && self.effort != Effort::Linear {
            self.effort = Effort::Quadratic;
        }
        Some(takes_text)
    }

    fn term(&mut self, depth: usize) -> Option<bool> {
        let assertions = [("^", "^"), ("$", "$"), (r"\b", BOUNDARIES[0].0), (r"\B", BOUNDARIES[1].0)];
        if let Some((_, spelling)) = assertions.into_iter().find(|(written, _)| self.eat(written)) {
            self.out.push_str(spelling);
            return Some(false);
        }
        let start = self.out.len();
        let mut takes_text = true;
        if self.quantifier().is_some() {
            return None;
        } else if let Some(opening) = ["(?<=", "(?<!"].into_iter().find(|opening| self.eat(opening)) {
            let outer = std::mem::replace(&mut self.is_looking_behind, true);
            self.group(opening, depth)?;
            (self.is_looking_behind, self.effort) = (outer, Effort::Quadratic);
            return Some(false);
        } else if let Some(opening) = ["(?=", "(?!"].into_iter().find(|opening| self.eat(opening)) {
            let is_opening = self.opening_end == Some(self.at - opening.len());
            self.group(opening, depth)?;
            (takes_text, self.opening_end) = (false, is_opening.then_some(self.at));
            self.effort =
                if is_opening && self.effort != Effort::Quadratic { Effort::LooksAheadOnce } else { Effort::Quadratic };
        } else if self.eat("(?:") {
            takes_text = self.group("(?:", depth)?;
        } else if self.eat("(") {
            let number = self.groups.ends.len() + 1;
            self.groups.ends.push(0);
            if self.eat("?<") {
                let name = self.group_name()?;
                self.groups.numbers.insert(name, number).is_none().then_some(())?;
            }
            takes_text = self.group("(", depth)?;
            self.groups.ends[number - 1] = self.at;
        } else if self.eat("[") {
            self.class()?;
        } else if self.eat(".") {
            self.out.push('.');
        } else if let Some(number) = self.attempt(Self::back_reference) {
            // A group that has not ended yet has captured nothing, and that matches.
            takes_text = self.is_looking_behind || self.known?.ends[number - 1] < self.at;
            if takes_text {
                self.effort = Effort::Quadratic;
                write!(self.out, r"(?:\{number})").ok()?;
            }
        } else {
            match self.item(false)? {
                Item::Set(set) => self.out.push_str(&set),
                Item::Character(code) => self.write_character(code),
            }
        }
        if let Some((least, most)) = self.quantifier() {
            if !takes_text {
                // The backtracking engine refuses to repeat a bare look-ahead or an empty group.
                self.out.insert_str(start, "(?:");
                write!(self.out, "|{NOTHING})").ok()?;
            }
            self.write_quantifier(least, most)?;
        }
        Some(takes_text)
    }

    fn group(&mut self, opening: &str, depth: usize) -> Option<bool> {
        self.out.push_str(opening);
        let takes_text = self.alternatives(Some(depth + 1).filter(|depth| *depth <= MAX_GROUP_NESTING)?)?;
        self.out.push(')');
        self.eat(")").then_some(takes_text)
    }

    fn group_name(&mut self) -> Option<Vec<u32>> {
        let start = self.at;
        self.peek().filter(|first| !first.is_ascii_digit() && *first != '>')?;
        while self.peek()?.is_alphanumeric() || matches!(self.peek()?, '_' | '$') {
            self.at += 1;
        }
        self.eat(">").then(|| self.input[start..self.at - 1].to_vec())
    }

    /// The number of the group that it names. A number past the last group is another escape.
    fn back_reference(&mut self) -> Option<usize> {
        let known = self.known?;
        if self.eat(r"\k<") {
            return known.numbers.get(&self.group_name()?).copied();
        }
        (self.eat(r"\") && !self.eat("0")).then_some(())?;
        usize::try_from(self.number(10, 1..=usize::MAX)?).ok().filter(|number| *number <= known.ends.len())
    }

    /// The least and the most. A brace that starts no quantifier is a character.
    fn quantifier(&mut self) -> Option<(u32, Option<u32>)> {
        let short = [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))];
        short.into_iter().find(|(written, _)| self.eat(written)).map(|(_, counts)| counts).or_else(|| {
            self.attempt(|reader| {
                let least = reader.eat("{").then(|| reader.number(10, 1..=usize::MAX))??;
                let most = if reader.eat(",") { reader.number(10, 1..=usize::MAX) } else { Some(least) };
                reader.eat("}").then_some((least, most))
            })
        })
    }

    fn write_quantifier(&mut self, least: u32, most: Option<u32>) -> Option<()> {
        let spelling = match (least, most) {
            (0, None) => "*".into(),
            (1, None) => "+".into(),
            (0, Some(1)) => "?".into(),
            (_, None) => format!("{{{least},}}"),
            (_, Some(most)) if most == least => format!("{{{least}}}"),
            (_, Some(most)) => (least < most).then(|| format!("{{{least},{most}}}"))?,
        };
        let laziness = if self.eat("?") { "?" } else { "" };
        write!(self.out, "{spelling}{laziness}").ok()
    }

    fn class(&mut self) -> Option<()> {
        let is_negated = self.eat("^");
        if self.eat("]") {
            self.out.push_str(if is_negated { r"[\s\S]" } else { NOTHING });
            return Some(());
        }
        self.out.push_str(if is_negated { "[^" } else { "[" });
        while !self.eat("]") {
            let first = self.item(true)?;
            let is_range = self.attempt(|reader| (reader.eat("-") && reader.peek()? != ']').then_some(())).is_some();
            let members = match (first, if is_range { Some(self.item(true)?) } else { None }) {
                (Item::Character(low), Some(Item::Character(high))) => {
                    (low <= high).then(|| self.write_range(low, high))?;
                    continue;
                }
                // A set cannot bound a range, so the hyphen beside it is a member.
                (first, Some(last)) => vec![first, Item::Character('-'.into()), last],
                (only, None) => vec![only],
            };
            for member in members {
                match member {
                    Item::Set(set) => self.out.push_str(&set),
                    Item::Character(code) => self.write_range(code, code),
                }
            }
        }
        self.out.push(']');
        Some(())
    }

    fn item(&mut self, is_in_class: bool) -> Option<Item> {
        if !self.eat(r"\") {
            return self.next().map(Item::Character);
        }
        let (start, letter) = (self.at, self.peek()?);
        if letter.is_digit(8) {
            return self.number(8, 1..=if letter < '4' { 3 } else { 2 }).map(Item::Character);
        }
        let itself = self.next()?;
        Some(Item::Character(match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => return Some(Item::Set(format!(r"\{letter}"))),
            'p' | 'P' if self.has_property && self.eat("{") => {
                while self.next()? != u32::from('}') {}
                let written = self.input[start - 1..self.at].iter().map(|code| char::from_u32(*code));
                return written.collect::<Option<_>>().map(Item::Set);
            }
            'k' if self.known.is_some_and(|known| !known.numbers.is_empty()) => return None,
            'b' => 0x08,
            't' => 0x09,
            'n' => 0x0a,
            'v' => 0x0b,
            'f' => 0x0c,
            'r' => 0x0d,
            'c' => {
                let controls =
                    |next: char| next.is_ascii_alphabetic() || is_in_class && (next.is_ascii_digit() || next == '_');
                if self.peek().is_some_and(controls) {
                    self.next()? % 32
                } else {
                    self.at = start;
                    '\\'.into()
                }
            }
            'x' => self.number(16, 2..=2).unwrap_or(itself),
            'u' => self.unicode_escape().unwrap_or(itself),
            _ => itself,
        }))
    }

    fn unicode_escape(&mut self) -> Option<u32> {
        let braced = |reader: &mut Self| {
            let code = (reader.has_property && reader.eat("{")).then(|| reader.number(16, 1..=6))??;
            (reader.eat("}") && code <= char::MAX.into()).then_some(code)
        };
        self.attempt(braced).or_else(|| {
            let first = self.number(16, 4..=4)?;
            let pair = |reader: &mut Self| {
                let is_wanted = reader.counting == Counting::CodePoints && (0xd800..0xdc00).contains(&first);
                let second = (is_wanted && reader.eat(r"\u")).then(|| reader.number(16, 4..=4))??;
                char::decode_utf16([first as u16, second as u16]).next()?.ok().map(u32::from)
            };
            self.attempt(pair).or(Some(first))
        })
    }

    fn write_character(&mut self, code: u32) {
        let _ = match char::from_u32(code) {
            Some(special) if r"^$\.*+?()[]{}|".contains(special) => write!(self.out, r"\{special}"),
            Some(plain @ ' '..='~') => write!(self.out, "{plain}"),
            Some(_) => write!(self.out, r"\u{{{code:x}}}"),
            None => write!(self.out, r"\u{{{:x}}}", code + STAND_IN),
        };
    }

    /// Members of a class, where Rust gives much punctuation a meaning.
    fn write_range(&mut self, low: u32, high: u32) {
        let spelt = |code: u32| match char::from_u32(code) {
            Some(plain) if plain.is_ascii_alphanumeric() || plain == '_' => plain.to_string(),
            _ => format!(r"\u{{{code:x}}}"),
        };
        let surrogates = match (low.max(0xd800), high.min(0xdfff)) {
            (0xd800, 0xdfff) if high <= 0xffff => (0x1_0000, char::MAX.into()),
            (_, _) if high > 0xffff => (1, 0),
            (low, high) => (low + STAND_IN, high + STAND_IN),
        };
        for (low, high) in [(low, high.min(0xd7ff)), (low.max(0xe000), high), surrogates] {
            if low <= high {
                self.out.push_str(&if low == high { spelt(low) } else { format!("{}-{}", spelt(low), spelt(high)) });
            }
        }
    }
}
