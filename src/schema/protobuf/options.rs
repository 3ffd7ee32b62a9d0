//! Options in `.proto` text. Only those that bear on names or on the encoding are read. Any other is passed over, so
//! that nothing has to declare it.

use super::{
    descriptor::Features,
    tokens::{Parsed, Tokens, is_number},
};
use crate::ids::excerpt;

#[derive(Default)]
pub struct Options {
    pub features: Features,
    pub json_name: Option<String>,
    pub map_entry: bool,
    pub allow_alias: bool,
}

impl Options {
    /// The options in square brackets that may follow a field or an enum's value.
    pub fn in_brackets(tokens: &mut Tokens<'_>) -> Parsed<Self> {
        let mut options = Self::default();
        if tokens.eat("[") {
            while !tokens.eat("]") {
                options.read(tokens)?;
                if !tokens.eat(",") && tokens.next != "]" {
                    return Err(tokens.expected("`,` or `]`"));
                }
            }
        }
        Ok(options)
    }

    /// Reads `option NAME = VALUE;`.
    pub fn read_statement(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        tokens.expect("option")?;
        self.read(tokens)?;
        tokens.expect(";")
    }

    fn read(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        let mut name = Vec::new();
        while name.is_empty() || tokens.eat(".") {
            name.push(if tokens.next == "(" { tokens.skip_brackets().map(|()| CUSTOM)? } else { tokens.name()? });
        }
        tokens.expect("=")?;
        match name[..] {
            ["json_name"] => self.json_name = Some(tokens.string()?),
            ["map_entry"] => self.map_entry = truth(tokens)?,
            ["allow_alias"] => self.allow_alias = truth(tokens)?,
            ["features"] => self.read_features(tokens)?,
            ["features", feature] => self.read_feature(feature, tokens)?,
            _ => skip_value(tokens)?,
        }
        Ok(())
    }

    /// Reads `{ field_presence: IMPLICIT, [pb.java] { … } }`.
    fn read_features(&mut self, tokens: &mut Tokens<'_>) -> Parsed<()> {
        tokens.expect("{")?;
        while !tokens.eat("}") {
            let feature = if tokens.next == "[" { tokens.skip_brackets().map(|()| CUSTOM)? } else { tokens.name()? };
            tokens.eat(":");
            self.read_feature(feature, tokens)?;
            let _ = tokens.eat(",") || tokens.eat(";");
        }
        Ok(())
    }

    fn read_feature(&mut self, feature: &str, tokens: &mut Tokens<'_>) -> Parsed<()> {
        let value = match (feature, tokens.next) {
            ("field_presence", "EXPLICIT") => Features::EXPLICIT,
            ("field_presence", "IMPLICIT") => Features::IMPLICIT,
            ("field_presence", "LEGACY_REQUIRED") => Features::LEGACY_REQUIRED,
            ("utf8_validation", "VERIFY") => Features::VERIFY,
            ("utf8_validation", "NONE") => Features::NONE,
            ("message_encoding", "LENGTH_PREFIXED") => Features::LENGTH_PREFIXED,
            ("message_encoding", "DELIMITED") => Features::DELIMITED,
            ("enum_type", "OPEN" | "CLOSED")
            | ("repeated_field_encoding", "PACKED" | "EXPANDED")
            | (CUSTOM | "json_format" | "default_symbol_visibility", _) => return skip_value(tokens),
            _ if feature.starts_with("enforce_") => return skip_value(tokens),
            (_, value) => {
                return Err(tokens.error(format!("`{} = {}` is no known feature", excerpt(feature), excerpt(value))));
            }
        };
        *match feature {
            "field_presence" => &mut self.features.field_presence,
            "utf8_validation" => &mut self.features.utf8_validation,
            _ => &mut self.features.message_encoding,
        } = Some(value);
        tokens.advance();
        Ok(())
    }
}

/// Stands for any name in brackets.
const CUSTOM: &str = "()";

fn truth(tokens: &mut Tokens<'_>) -> Parsed<bool> {
    let truth = tokens.next.parse().map_err(|_| tokens.expected("`true` or `false`"))?;
    tokens.advance();
    Ok(truth)
}

fn skip_value(tokens: &mut Tokens<'_>) -> Parsed<()> {
    let _ = tokens.eat("-") || tokens.eat("+");
    if matches!(tokens.next, "{" | "[" | "(") {
        tokens.skip_brackets()?;
    } else if tokens.is_at_string() {
        while tokens.is_at_string() {
            tokens.advance();
        }
    } else if is_number(tokens.next) {
        tokens.advance();
    } else {
        tokens.dotted_name().map_err(|_| tokens.expected("an option's value"))?;
    }
    Ok(())
}
