//! What is wrong in a file that someone typed, shown in its place.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use crate::ids::{printable, without_bom};

/// How much of a long line is shown on each side of a fault's start.
const EXCERPT_REACH: usize = 160;

/// A stretch of a source's bytes. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub start: u32,
    pub end: u32,
    pub line: u32,
    pub column: u32,
}

impl Place {
    pub const START: Self = Self { start: 0, end: 0, line: 1, column: 1 };

    pub fn to(self, last: Self) -> Self {
        Self { end: self.end.max(last.end), ..self }
    }
}

/// Something wrong at a place of a source.
#[derive(Clone, Debug)]
pub struct Fault {
    pub place: Place,
    pub message: String,
    /// The next step, where the message does not give it.
    pub help: Option<String>,
}

impl Fault {
    pub fn new(place: Place, message: impl Into<String>) -> Self {
        Self { place, message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// A file's text, with no byte order mark and LF line ends, under the name that people know it by.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// The most that one file, or all files of a catalog, may hold.
    pub const MAX_BYTES: usize = 256 << 20;

    pub fn new(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(Diagnostic::error(name, format!("the file is larger than {} MiB", Self::MAX_BYTES >> 20)));
        }
        let bytes = without_bom(bytes);
        // UTF-16 without a byte order mark can pass for UTF-8, but is full of zeros.
        let offset = match (str::from_utf8(bytes), memchr::memchr(0, bytes)) {
            (Ok(text), None) => return Ok(Self { name: name.to_owned(), text: text.replace("\r\n", "\n") }),
            (Err(error), _) => error.valid_up_to(),
            (_, Some(zero)) => zero,
        };
        let line = memchr::memchr_iter(b'\n', &bytes[..offset]).count() as u32 + 1;
        let error = Diagnostic::error(name, "the file is not UTF-8 text").help("save it with the encoding UTF-8");
        Err(Diagnostic { line: Some(line), ..error })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Overwrites these bytes with an ASCII filler, so that no excerpt shows them. Places stay as they are.
    pub fn mask(&mut self, ranges: impl IntoIterator<Item = Range<usize>>, filler: u8) {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        for range in ranges {
            bytes.get_mut(range).into_iter().flatten().filter(|byte| **byte != b'\n').for_each(|byte| *byte = filler);
        }
        self.text = String::from_utf8_lossy(&bytes).into_owned();
    }

    pub fn diagnose(&self, Fault { place, message, help }: Fault) -> Diagnostic {
        Diagnostic {
            line: Some(place.line),
            column: Some(place.column),
            help,
            excerpt: Some(Box::new(self.excerpt(place))),
            ..Diagnostic::error(&self.name, message)
        }
    }

    /// The line on which a place starts, or the part of it nearby.
    fn excerpt(&self, place: Place) -> Excerpt {
        let boundary = |offset| self.text.floor_char_boundary(offset);
        let start = boundary(place.start as usize);
        let before = &self.text[boundary(start.saturating_sub(EXCERPT_REACH))..start];
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = self.text[start..boundary(start + EXCERPT_REACH)].split('\n').next().unwrap_or_default();
        let (marked, after) = after.split_at(after.floor_char_boundary(place.end.saturating_sub(place.start) as usize));
        let [before, marked, after] =
            [before, marked, after].map(|part| printable(&part.replace('\t', " ")).into_owned());
        Excerpt { marked: before.len()..before.len() + marked.len(), line: before + &marked + after.trim_end() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug)]
struct Excerpt {
    line: String,
    marked: Range<usize>,
}

/// A fault, ready to print. It serializes as `check --json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub message: String,
    pub help: Option<String>,
    /// A record that shows the fault, such as one that two mappings both match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Box<serde_json::Value>>,
    #[serde(skip)]
    excerpt: Option<Box<Excerpt>>,
}

impl Diagnostic {
    /// About a file or folder as a whole.
    pub fn error(file: &str, message: impl Into<String>) -> Self {
        let (file, message) = (file.to_owned(), message.into());
        Self {
            severity: Severity::Error,
            file,
            line: None,
            column: None,
            message,
            help: None,
            witness: None,
            excerpt: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn without_excerpt(self) -> Self {
        Self { excerpt: None, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn render(&self, renderer: &Renderer) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let lines: Vec<_> = self.message.lines().map(printable).collect();
        let group = Group::with_title(level.primary_title(lines.join("\n")));
        let mut origin = Origin::path(printable(&self.file));
        if let Some(line) = self.line {
            origin = origin.line(line as usize).char_column(self.column.unwrap_or(1) as usize);
        }
        let group = match (&self.excerpt, self.line) {
            (Some(excerpt), Some(line)) => group.element(
                Snippet::source(&excerpt.line)
                    .path(printable(&self.file))
                    .line_start(line as usize)
                    .annotation(AnnotationKind::Primary.span(excerpt.marked.clone())),
            ),
            _ => group.element(origin),
        };
        let witness = self.witness.iter().map(|witness| printable(&format!("for example: {witness}")).into_owned());
        let group = group.elements(witness.map(|note| Level::NOTE.message(note)));
        renderer.render(&[group.elements(self.help.iter().map(|help| Level::HELP.message(printable(help))))])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Diagnostic {}

/// Every fault that was found, as one error.
#[derive(Clone, Debug)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Errors first, each kind in the order of its files. A fault in an anchor is told once.
    pub fn sorted(mut all: Vec<Diagnostic>) -> Self {
        fn order(one: &Diagnostic) -> impl Ord + '_ {
            (one.severity, &one.file, one.line, one.column, &one.message)
        }
        all.sort_by(|a, b| order(a).cmp(&order(b)));
        all.dedup_by(|a, b| order(a) == order(b));
        Self(all)
    }

    /// The first fault with its place, on one line and without an excerpt.
    pub fn briefly(&self) -> String {
        let Some((Diagnostic { file, line, message, help, .. }, rest)) = self.0.split_first() else {
            return String::new();
        };
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        let help = help.as_ref().map(|help| format!(": {help}")).unwrap_or_default();
        let more = if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
        printable(&format!("{file}{line}: {message}{help}{more}").replace('\n', " ")).into_owned()
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(one: Diagnostic) -> Self {
        Self(vec![one])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, one) in self.0.iter().enumerate() {
            write!(f, "{}{one}", if index == 0 { "" } else { "\n\n" })?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostics {}
