//! How an argument is written into a path, a query, a header, a cookie or a form: OpenAPI's `style`, `explode` and `content`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{
    event::is_json_type,
    ids::{Invalid, excerpt, invalid},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Under `allowReserved`. What would end a value or a list's element is still encoded, and so is `%`.
const DELIMITING: &AsciiSet = &RESERVED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*');

#[derive(Clone, Copy)]
pub struct Style {
    layout: Layout,
    explode: bool,
    /// Whether the value is first written as one JSON text.
    is_json: bool,
    /// What is percent-encoded. A header has nothing of the kind.
    encoded: Option<&'static AsciiSet>,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Simple,
    Label,
    Matrix,
    /// `name=value`, with what joins a list and what parts the pairs.
    Pairs(&'static str, &'static str),
    DeepObject,
}

const FORM: Layout = Layout::Pairs(",", "&");

impl Style {
    /// Of a Parameter Object with this `in`. None if the style is not one of that place.
    pub fn of_parameter(location: &str, parameter: &Value) -> Option<Self> {
        let media_type = parameter["content"].as_object().and_then(|content| content.keys().next());
        let written = parameter["style"].as_str().filter(|_| media_type.is_none());
        let layout = match (location, written) {
            ("path" | "header", None | Some("simple")) => Layout::Simple,
            ("path", Some("label")) => Layout::Label,
            ("path", Some("matrix")) => Layout::Matrix,
            ("query", None | Some("form")) => FORM,
            ("query", Some("spaceDelimited")) => Layout::Pairs("%20", "&"),
            ("query", Some("pipeDelimited")) => Layout::Pairs("%7C", "&"),
            ("query", Some("deepObject")) => Layout::DeepObject,
            ("cookie", None | Some("form" | "cookie")) => Layout::Pairs(",", "; "),
            _ => return None,
        };
        Some(Self {
            layout,
            explode: parameter["explode"].as_bool().unwrap_or(matches!(layout, Layout::Pairs(",", _))),
            is_json: media_type.is_some_and(|media_type| is_json_type(media_type)),
            encoded: match location {
                "header" => None,
                "query" if parameter["allowReserved"] == true => Some(DELIMITING),
                _ => Some(RESERVED),
            },
        })
    }

    /// Of a form's field with this Encoding Object, which may be null. Without a style, an object goes as JSON.
    pub fn of_field(encoding: &Value, value: &Value) -> Option<Self> {
        let has_style = ["style", "explode", "allowReserved"].iter().any(|key| encoding.get(key).is_some());
        let is_json = !has_style && encoding["contentType"].as_str().map_or(value.is_object(), is_json_type);
        Some(Self { is_json, ..Self::of_parameter("query", encoding)? })
    }

    /// The value's text, with its name where the style has one. Empty if an exploded list or object is.
    pub fn write(&self, name: &str, value: &Value) -> Result<String, Invalid> {
        let json = self.is_json.then(|| Value::String(json_text(value, self.encoded.is_none())));
        let value = json.as_ref().unwrap_or(value);
        let text = |value: &Value| match value {
            Value::String(text) => Ok(self.encode(text)),
            Value::Number(_) | Value::Bool(_) => Ok(self.encode(&value.to_string())),
            _ => Err(invalid!("`{}` holds null or a nested value, which only JSON can carry", excerpt(name))),
        };
        // Each element, or each member with its name.
        let items: Vec<(Option<String>, String)> = match value {
            Value::Array(elements) => elements.iter().map(|element| Ok((None, text(element)?))).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, value)| Ok((Some(self.encode(key)), text(value)?))).collect()
            }
            scalar => text(scalar).map(|text| vec![(None, text)]),
        }?;
        let flat = |between: &str| {
            items
                .iter()
                .flat_map(|(key, text)| key.iter().chain([text]))
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(between)
        };
        let each = |between: &str, write: &dyn Fn(Option<&str>, &str) -> String| {
            items.iter().map(|(key, text)| write(key.as_deref(), text)).collect::<Vec<_>>().join(between)
        };
        let own = self.encode(name);
        let bare = |key: Option<&str>, text: &str| key.map_or(text.to_owned(), |key| format!("{key}={text}"));
        let pair = |key: Option<&str>, text: &str| format!("{}={text}", key.unwrap_or(&own));
        let matrix = |key: Option<&str>, text: &str| format!(";{}", pair(key, text).trim_end_matches('='));
        Ok(match (self.layout, self.explode) {
            (Layout::Simple, false) => flat(","),
            (Layout::Simple, true) => each(",", &bare),
            (Layout::Label, false) => format!(".{}", flat(",")),
            (Layout::Label, true) => format!(".{}", each(".", &bare)),
            (Layout::Matrix, false) => matrix(None, &flat(",")),
            (Layout::Matrix, true) => each("", &matrix),
            (Layout::Pairs(joiner, _), false) => pair(None, &flat(joiner)),
            (Layout::Pairs(_, separator), true) => each(separator, &pair),
            (Layout::DeepObject, _) if value.is_object() => {
                each("&", &|key, text| format!("{own}%5B{}%5D={text}", key.unwrap_or_default()))
            }
            (Layout::DeepObject, _) => {
                return Err(invalid!("`{}` is a `deepObject`, and holds no object", excerpt(name)));
            }
        })
    }

    fn encode(&self, text: &str) -> String {
        self.encoded.map_or_else(|| text.to_owned(), |set| utf8_percent_encode(text, set).to_string())
    }
}

/// Servers read a header's bytes as Latin-1, so there the JSON keeps to ASCII.
fn json_text(value: &Value, in_ascii: bool) -> String {
    let mut text = String::new();
    for c in value.to_string().chars() {
        match c {
            '\x7f'.. if in_ascii => {
                text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")))
            }
            _ => text.push(c),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn written(location: &str, parameter: Value, value: Value) -> String {
        Style::of_parameter(location, &parameter).unwrap().write("p", &value).unwrap()
    }

    /// The rows of the specification's "Style Examples", with a delimiter inside each value.
    #[test]
    fn each_style_encodes_the_elements_and_not_what_joins_them() {
        for (location, style, explode, expected) in [
            ("path", "simple", false, ["a%2Cb", "a%2Cb,c", "x,1,y,a%3Db"]),
            ("path", "simple", true, ["a%2Cb", "a%2Cb,c", "x=1,y=a%3Db"]),
            ("path", "label", false, [".a%2Cb", ".a%2Cb,c", ".x,1,y,a%3Db"]),
            ("path", "label", true, [".a%2Cb", ".a%2Cb.c", ".x=1.y=a%3Db"]),
            ("path", "matrix", false, [";p=a%2Cb", ";p=a%2Cb,c", ";p=x,1,y,a%3Db"]),
            ("path", "matrix", true, [";p=a%2Cb", ";p=a%2Cb;p=c", ";x=1;y=a%3Db"]),
            ("query", "form", false, ["p=a%2Cb", "p=a%2Cb,c", "p=x,1,y,a%3Db"]),
            ("query", "form", true, ["p=a%2Cb", "p=a%2Cb&p=c", "x=1&y=a%3Db"]),
            ("query", "spaceDelimited", false, ["p=a%2Cb", "p=a%2Cb%20c", "p=x%201%20y%20a%3Db"]),
            ("query", "pipeDelimited", false, ["p=a%2Cb", "p=a%2Cb%7Cc", "p=x%7C1%7Cy%7Ca%3Db"]),
            ("query", "pipeDelimited", true, ["p=a%2Cb", "p=a%2Cb&p=c", "x=1&y=a%3Db"]),
            ("header", "simple", false, ["a,b", "a,b,c", "x,1,y,a=b"]),
            ("header", "simple", true, ["a,b", "a,b,c", "x=1,y=a=b"]),
            ("cookie", "form", false, ["p=a%2Cb", "p=a%2Cb,c", "p=x,1,y,a%3Db"]),
            ("cookie", "form", true, ["p=a%2Cb", "p=a%2Cb; p=c", "x=1; y=a%3Db"]),
        ] {
            let values = [json!("a,b"), json!(["a,b", "c"]), json!({"x": 1, "y": "a=b"})];
            let found = values.map(|value| written(location, json!({"style": style, "explode": explode}), value));
            assert_eq!(found, expected, "{style} in the {location}, explode: {explode}");
        }
        let deep = written("query", json!({"style": "deepObject"}), json!({"x": 1, "y]": "&"}));
        assert_eq!(deep, "p%5Bx%5D=1&p%5By%5D%5D=%26");
        assert_eq!(written("path", json!({"style": "matrix"}), json!("")), ";p");
        assert_eq!(written("query", json!({"allowReserved": true}), json!("a/b:c&d#")), "p=a/b:c%26d%23");
    }

    #[test]
    fn a_parameter_with_content_is_one_text_of_that_type() {
        let json = || json!({"content": {"application/json": {}}});
        assert_eq!(written("query", json(), json!({"a": [1, null]})), "p=%7B%22a%22%3A%5B1%2Cnull%5D%7D");
        assert_eq!(written("path", json(), json!("a")), "%22a%22");
        assert_eq!(written("cookie", json(), json!(["a"])), "p=%5B%22a%22%5D");
        assert_eq!(written("header", json(), json!({"a": "é😀\n"})), r#"{"a":"\u00e9\ud83d\ude00\n"}"#);
        assert_eq!(written("query", json!({"content": {"text/plain": {}}}), json!("a b")), "p=a%20b");
    }

    #[test]
    fn what_a_style_cannot_carry_is_refused() {
        let style = |parameter| Style::of_parameter("query", &parameter);
        for value in [json!(null), json!([[1]]), json!({"a": {}})] {
            assert!(style(json!({})).unwrap().write("p", &value).unwrap_err().contains("only JSON"), "{value}");
        }
        assert!(style(json!({"style": "deepObject"})).unwrap().write("p", &json!([1])).is_err());
        assert!(style(json!({"style": "matrix"})).is_none());
    }
}
