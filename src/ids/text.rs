//! Other people's text, made fit for a message.

use std::borrow::Cow;

/// The text with everything escaped that would steer a terminal or reorder a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// The printable start of a text, short enough for a header or a log line.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    const MAX_BYTES: usize = 200;
    if text.len() <= MAX_BYTES {
        return printable(text);
    }
    format!("{}…", printable(&text[..text.floor_char_boundary(MAX_BYTES)])).into()
}

/// A clause with its first letter in upper case, unless that is the start of an id or a URL.
pub fn sentence(clause: &str) -> String {
    let starts_with_an_id = clause.split(' ').next().is_some_and(|word| word.trim_end_matches(':').contains(':'));
    if starts_with_an_id {
        return clause.to_owned();
    }
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The known name that `written` is most likely a slip for.
pub fn closest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&written, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// The bytes after the UTF-8 byte order mark, if there is one.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_leaves_an_id_as_it_is() {
        assert_eq!(["urn:a:b has none", "écho: no"].map(sentence), ["urn:a:b has none", "Écho: no"]);
    }

    #[test]
    fn terminal_controls_are_escaped_and_accents_kept() {
        assert_eq!(printable("é\u{1b}[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!(excerpt(&format!("a{}", "é".repeat(200))), format!("a{}…", "é".repeat(99)));
    }
}
