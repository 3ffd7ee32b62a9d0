//! From `.proto` text to a descriptor, in proto2, proto3 and editions.

use super::{
    descriptor::*,
    options::Options,
    tokens::{Parsed, Tokens, is_name, is_number},
};
use crate::ids::excerpt;

/// Of messages in messages, and of the parts of a package's name.
pub const MAX_LEVELS: usize = 100;

/// An error starts with its line and column.
pub fn file(text: &str) -> Parsed<File> {
    let mut parser = Parser { tokens: Tokens::new(text), syntax: Syntax::Proto2, depth: 0 };
    let mut file = parser.first_statement()?;
    let mut body = Body::default();
    while !parser.tokens.next.is_empty() {
        let tokens = &mut parser.tokens;
        if file.package.is_empty() && tokens.eat("package") {
            file.package = tokens.dotted_name()?;
            tokens.expect(";")?;
        } else if tokens.eat("import") {
            import(tokens, &mut file)?;
        } else if tokens.eat("service") {
            tokens.name()?;
            if tokens.next != "{" {
                return Err(tokens.expected("`{`"));
            }
            tokens.skip_brackets()?;
        } else if !parser.declaration(&mut body)? {
            return Err(parser.tokens.expected("a declaration, such as `message`"));
        }
    }
    let options = FileOptions { features: body.options.features };
    Ok(File { messages: body.messages, enums: body.enums, options, ..file })
}

fn import(tokens: &mut Tokens<'_>, file: &mut File) -> Parsed<()> {
    let manner = if matches!(tokens.next, "public" | "weak" | "option") { tokens.advance() } else { "" };
    let name = tokens.string()?;
    if manner == "public" {
        file.public_imports.push(file.imports.len() as u32);
    }
    if manner != "option" {
        file.imports.push(name);
    }
    tokens.expect(";")
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Proto2,
    Proto3,
    Editions,
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    syntax: Syntax,
    depth: usize,
}

/// What a file or a message declares.
#[derive(Default)]
struct Body {
    messages: Vec<MessageType>,
    /// The types that `map` fields stand for.
    map_entries: Vec<MessageType>,
    enums: Vec<EnumType>,
    options: Options,
}

impl Parser<'_> {
    fn first_statement(&mut self) -> Parsed<File> {
        let mut file = File::default();
        if !matches!(self.tokens.next, "syntax" | "edition") {
            return Ok(file);
        }
        let keyword = self.tokens.advance();
        self.tokens.expect("=")?;
        let (start, value) = (self.tokens, self.tokens.string()?);
        (self.syntax, file.syntax) = match (keyword, &*value) {
            ("syntax", "proto2") => (Syntax::Proto2, value),
            ("syntax", "proto3") => (Syntax::Proto3, value),
            ("syntax", _) => return Err(start.expected("\"proto2\" or \"proto3\"")),
            _ => {
                let edition = EDITIONS.iter().find(|(name, _)| *name == value);
                file.edition = edition.ok_or_else(|| start.error(unknown_edition(&excerpt(&value))))?.1;
                (Syntax::Editions, "editions".into())
            }
        };
        self.tokens.expect(";")?;
        Ok(file)
    }

    /// Reads a statement of a kind that both files and messages have. False if the next is of no such kind.
    fn declaration(&mut self, body: &mut Body) -> Parsed<bool> {
        // Visibility only narrows what `protoc` accepts. Before anything else, these words are a field's type.
        if matches!(self.tokens.next, "export" | "local") && self.tokens.ahead(3) == "{" {
            self.tokens.advance();
        }
        if self.tokens.next == "option" {
            body.options.read_statement(&mut self.tokens)?;
        } else if self.tokens.eat("message") {
            let name = self.tokens.name()?;
            body.messages.push(self.message(name)?);
        } else if self.tokens.eat("enum") {
            body.enums.push(self.enumeration()?);
        } else if self.tokens.eat("extend") {
            self.tokens.dotted_name()?;
            self.tokens.expect("{")?;
            while self.has_statement() {
                self.field(body, Place::Extension)?;
            }
        } else {
            return Ok(self.tokens.eat(";"));
        }
        Ok(true)
    }

    /// Whether a block goes on. If not, its closing brace is taken.
    fn has_statement(&mut self) -> bool {
        while self.tokens.eat(";") {}
        !self.tokens.eat("}")
    }

    fn message(&mut self, name: &str) -> Parsed<MessageType> {
        if self.depth == MAX_LEVELS {
            return Err(self.tokens.error(format!("it nests deeper than {MAX_LEVELS} levels")));
        }
        self.depth += 1;
        self.tokens.expect("{")?;
        let (mut body, mut fields, mut oneofs) = (Body::default(), Vec::new(), Vec::new());
        while self.has_statement() {
            if self.tokens.eat("reserved") || self.tokens.eat("extensions") {
                self.skip_ranges()?;
            } else if self.tokens.eat("oneof") {
                oneofs.push(self.oneof(oneofs.len() as i32, &mut body, &mut fields)?);
            } else if !self.declaration(&mut body)? {
                fields.push(self.field(&mut body, Place::Message)?);
            }
        }
        self.depth -= 1;
        // Whoever registers text counts only the messages that the text spells out, so those come first.
        let messages = body.messages.into_iter().chain(body.map_entries).collect();
        let options = MessageOptions { map_entry: body.options.map_entry, features: body.options.features };
        Ok(MessageType { name: name.into(), fields, messages, enums: body.enums, options, oneofs })
    }

    fn oneof(&mut self, index: i32, body: &mut Body, fields: &mut Vec<Field>) -> Parsed<Oneof> {
        let mut options = Options::default();
        self.tokens.name()?;
        self.tokens.expect("{")?;
        while self.has_statement() {
            if self.tokens.next == "option" {
                options.read_statement(&mut self.tokens)?;
            } else {
                fields.push(Field { oneof: Some(index), ..self.field(body, Place::Oneof)? });
            }
        }
        Ok(Oneof { options: OneofOptions { features: options.features } })
    }

    fn field(&mut self, body: &mut Body, place: Place) -> Parsed<Field> {
        if place == Place::Message && self.tokens.next == "map" && self.tokens.ahead(1) == "<" {
            return self.map_field(body);
        }
        let label = self.label(place)?;
        if self.tokens.next == "group" && self.syntax != Syntax::Proto2 && is_name(self.tokens.ahead(1)) {
            return Err(self.tokens.error("only proto2 has groups"));
        }
        let type_name = self.tokens.dotted_name()?;
        let mut field = Field {
            label: match label {
                "required" => LABEL_REQUIRED,
                "repeated" => LABEL_REPEATED,
                _ => 0,
            },
            is_proto3_optional: label == "optional" && self.syntax == Syntax::Proto3,
            ..self.name_and_number(type_name)?
        };
        if field.type_name == "group" {
            body.messages.push(self.message(&field.name)?);
            (field.type_code, field.type_name) = (TYPE_GROUP, field.name.clone());
            field.name.make_ascii_lowercase();
        } else {
            self.tokens.expect(";")?;
        }
        Ok(field)
    }

    fn label(&mut self, place: Place) -> Parsed<&'static str> {
        let label = ["optional", "required", "repeated"].into_iter().find(|label| *label == self.tokens.next);
        let cause = match (label, self.syntax) {
            (Some(_), _) if place == Place::Oneof => "a member of a `oneof` has no label",
            (Some("required"), Syntax::Proto3) => "proto3 has no required fields",
            (Some("optional" | "required"), Syntax::Editions) => "in an edition, `features.field_presence` says this",
            (None, Syntax::Proto2) if place == Place::Message => {
                return Err(self.tokens.expected("`optional`, `required` or `repeated`, as the syntax is proto2"));
            }
            _ => return Ok(label.filter(|label| self.tokens.eat(label)).unwrap_or_default()),
        };
        Err(self.tokens.error(cause))
    }

    fn map_field(&mut self, body: &mut Body) -> Parsed<Field> {
        self.tokens.expect("map")?;
        self.tokens.expect("<")?;
        let (start, key) = (self.tokens, self.tokens.dotted_name()?);
        if scalar_code(&key).is_none() || matches!(&*key, "double" | "float" | "bytes") {
            return Err(start.expected("an integer type, `bool` or `string` as a map's key"));
        }
        self.tokens.expect(",")?;
        let value = self.tokens.dotted_name()?;
        self.tokens.expect(">")?;
        let field = self.name_and_number(String::new())?;
        self.tokens.expect(";")?;
        let name = camel_case(&format!("_{}_entry", field.name));
        let part = |name: &str, number, type_name| Field { name: name.into(), number, ..of_type(type_name) };
        body.map_entries.push(MessageType {
            name: name.clone(),
            fields: vec![part("key", 1, key), part("value", 2, value)],
            options: MessageOptions { map_entry: true, features: field.options.features },
            ..MessageType::default()
        });
        Ok(Field { label: LABEL_REPEATED, type_name: name, ..field })
    }

    /// Reads `NAME = NUMBER [OPTIONS]`.
    fn name_and_number(&mut self, type_name: String) -> Parsed<Field> {
        let name = self.tokens.name()?.into();
        self.tokens.expect("=")?;
        let number = self.tokens.integer()?;
        let Options { features, json_name, .. } = Options::in_brackets(&mut self.tokens)?;
        Ok(Field { name, number, json_name, options: FieldOptions { features }, ..of_type(type_name) })
    }

    fn enumeration(&mut self) -> Parsed<EnumType> {
        let (name, mut values, mut options) = (self.tokens.name()?.into(), Vec::new(), Options::default());
        self.tokens.expect("{")?;
        while self.has_statement() {
            match (self.tokens.next, self.tokens.ahead(1) == "=") {
                ("option", false) => options.read_statement(&mut self.tokens)?,
                ("reserved", false) => self.skip_ranges()?,
                _ => {
                    let Field { name, number, .. } = self.name_and_number(String::new())?;
                    self.tokens.expect(";")?;
                    values.push(EnumValue { name, number });
                }
            }
        }
        Ok(EnumType { name, values, options: EnumOptions { allow_alias: options.allow_alias } })
    }

    /// Passes over the numbers and names of a `reserved` or `extensions` statement.
    fn skip_ranges(&mut self) -> Parsed<()> {
        let tokens = &mut self.tokens;
        while is_name(tokens.next)
            || is_number(tokens.next)
            || tokens.is_at_string()
            || matches!(tokens.next, "," | "-")
        {
            tokens.advance();
        }
        Options::in_brackets(tokens)?;
        tokens.expect(";")
    }
}

/// What a field is declared in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Message,
    Oneof,
    Extension,
}

fn of_type(type_name: String) -> Field {
    match scalar_code(&type_name) {
        Some(type_code) => Field { type_code, ..Field::default() },
        None => Field { type_name, ..Field::default() },
    }
}

fn scalar_code(type_name: &str) -> Option<i32> {
    SCALARS.iter().find(|(_, name, _)| *name == type_name).map(|(code, ..)| *code)
}
