//! The words, strings and marks of `.proto` text.

use crate::ids::excerpt;

pub type Parsed<T> = Result<T, SyntaxError>;

#[derive(Debug, thiserror::Error)]
#[error("{line}:{column}: {cause}")]
pub struct SyntaxError {
    line: usize,
    column: usize,
    cause: String,
}

/// A position in the text. A copy looks ahead.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    text: &'a str,
    /// The text from the next token on.
    rest: &'a str,
    /// The next token as written: empty at the end, and a string has its quotes.
    pub next: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { text, rest: text, next: "" };
        tokens.advance();
        tokens
    }

    /// Takes the next token.
    pub fn advance(&mut self) -> &'a str {
        let taken = self.next;
        self.rest = without_comments(&self.rest[taken.len()..]);
        self.next = &self.rest[..token_length(self.rest)];
        taken
    }

    /// The token that comes so many after the next.
    pub fn ahead(mut self, count: usize) -> &'a str {
        for _ in 0..count {
            self.advance();
        }
        self.next
    }

    /// Takes the next token if it is this one.
    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.next == token;
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        self.error(match self.next {
            "" => format!("expected {what}, and the file ends"),
            "/*" => "a comment does not end".into(),
            "\"" | "'" => "a string does not end".into(),
            found => format!("expected {what}, found `{}`", excerpt(found)),
        })
    }

    /// An error at the next token.
    pub fn error(&self, cause: impl Into<String>) -> SyntaxError {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let line = before.rsplit('\n').next().unwrap_or_default();
        SyntaxError { line: before.matches('\n').count() + 1, column: line.chars().count() + 1, cause: cause.into() }
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        if is_name(self.next) { Ok(self.advance()) } else { Err(self.expected("a name")) }
    }

    /// Names with dots between them, and perhaps one in front.
    pub fn dotted_name(&mut self) -> Parsed<String> {
        let mut name = String::from(if self.eat(".") { "." } else { "" });
        name.push_str(self.name()?);
        while self.eat(".") {
            name.push('.');
            name.push_str(self.name()?);
        }
        Ok(name)
    }

    pub fn integer(&mut self) -> Parsed<i32> {
        let sign = if self.eat("-") { -1 } else { 1 };
        let (digits, radix) = match self.next.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&self.next[2..], 16),
            [b'0', ..] => (self.next, 8),
            _ => (self.next, 10),
        };
        let number = i64::from_str_radix(digits, radix).ok().and_then(|number| i32::try_from(sign * number).ok());
        let number = number.ok_or_else(|| self.expected("an integer of 32 bits"))?;
        self.advance();
        Ok(number)
    }

    pub fn is_at_string(&self) -> bool {
        self.next.len() > 1 && self.next.starts_with(['"', '\''])
    }

    /// Strings side by side are one.
    pub fn string(&mut self) -> Parsed<String> {
        let (start, mut bytes) = (*self, Vec::new());
        if !self.is_at_string() {
            return Err(self.expected("a string"));
        }
        while self.is_at_string() {
            let quoted = self.advance();
            unescape(&quoted[1..quoted.len() - 1], &mut bytes)
                .ok_or_else(|| start.error("a string has a bad escape"))?;
        }
        String::from_utf8(bytes).map_err(|_| start.error("a string is not UTF-8"))
    }

    /// Passes over the bracket that is next, up to the one that closes it.
    pub fn skip_brackets(&mut self) -> Parsed<()> {
        let mut closers = Vec::new();
        loop {
            match self.next {
                "{" => closers.push(b'}'),
                "[" => closers.push(b']'),
                "(" => closers.push(b')'),
                // A comment of Protobuf's text format, in which an option's value is written.
                "#" => self.next = self.rest.lines().next().unwrap_or_default(),
                "}" | "]" | ")" | "" | "/*" | "\"" | "'" => {
                    let closer = closers.pop().unwrap_or(b'}');
                    if self.next.as_bytes() != [closer] {
                        return Err(self.expected(&format!("`{}`", char::from(closer))));
                    }
                }
                _ => {}
            }
            self.advance();
            if closers.is_empty() {
                return Ok(());
            }
        }
    }
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| !first.is_ascii_digit()) && token.bytes().all(is_in_word)
}

pub fn is_number(token: &str) -> bool {
    token.strip_prefix('.').unwrap_or(token).starts_with(|first: char| first.is_ascii_digit())
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn without_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if text.starts_with("//") {
            text = text.split_once(['\n', '\r']).map_or("", |(_, after)| after);
        } else if let Some((_, after)) = text.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
            text = after;
        } else {
            return text;
        }
    }
}

/// Of a comment or a string that does not end, the opening mark alone is a token.
fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let end_of = |goes_on: &dyn Fn(usize) -> bool| (1..bytes.len()).find(|at| !goes_on(*at)).unwrap_or(bytes.len());
    match bytes {
        [b'/', b'*', ..] => 2,
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            while bytes.get(at).is_some_and(|byte| byte != quote) {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            if at < bytes.len() { at + 1 } else { 1 }
        }
        _ if is_number(text) => {
            let is_hex = matches!(bytes.get(1), Some(b'x' | b'X'));
            end_of(&|at| match bytes[at] {
                b'+' | b'-' => !is_hex && matches!(bytes[at - 1], b'e' | b'E'),
                byte => byte == b'.' || is_in_word(byte),
            })
        }
        [first, ..] if is_in_word(*first) => end_of(&|at| is_in_word(bytes[at])),
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

fn unescape(mut text: &str, bytes: &mut Vec<u8>) -> Option<()> {
    while let Some((plain, escape)) = text.split_once('\\') {
        bytes.extend(plain.bytes());
        let (skipped, most, radix) = match escape.bytes().next()? {
            b'0'..=b'7' => (0, 3, 8),
            b'x' | b'X' => (1, 2, 16),
            b'u' => (1, 4, 16),
            b'U' => (1, 8, 16),
            letter => {
                bytes.push(b"\x07\x08\x0c\n\r\t\x0b\\'\"?"[b"abfnrtv\\'\"?".iter().position(|own| *own == letter)?]);
                text = &escape[1..];
                continue;
            }
        };
        let length = escape[skipped..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let code = u32::from_str_radix(&escape[skipped..skipped + length], radix).ok()?;
        if most < 4 {
            bytes.push(code.try_into().ok()?);
        } else {
            bytes.extend(char::from_u32(code)?.to_string().bytes());
        }
        text = &escape[skipped + length..];
    }
    bytes.extend(text.bytes());
    Some(())
}
