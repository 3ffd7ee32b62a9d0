//! From descriptors to a plan: each type's name is looked up, and each field's features are settled.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    descriptor::{self, EnumType, Features, LABEL_REPEATED, LABEL_REQUIRED, MessageType, SCALARS, TYPE_GROUP},
    files::Files,
    names::{MAX_NAME_BYTES, Names, Scope},
    parse::MAX_LEVELS,
    plan::{Field, Kind, Known, Message, Plan, Shape},
    tokens::is_name,
};
use crate::{
    ids::{Invalid, excerpt, invalid},
    schema::Source,
};

/// An enum's numbers in order, each with its names as written.
type Symbols = Vec<(i32, Arc<[String]>)>;

const MAX_FIELD_NUMBER: u32 = (1 << 29) - 1;

impl Plan {
    pub fn compile(main: Source<'_>, references: &[Source<'_>]) -> Result<Self, Invalid> {
        link(&Files::load(main, references)?)
    }
}

fn link(files: &Files) -> Result<Plan, Invalid> {
    let in_file = |place: usize| move |why: Invalid| invalid!("{}: {why}", excerpt(&files.0[place].name));
    let mut linker = Linker { files, names: Names::new(), messages: Vec::new(), enums: Vec::new() };
    let declared = (0..files.0.len()).map(|place| linker.declare_file(place).map_err(in_file(place)));
    let outermost = declared.collect::<Result<Vec<_>, _>>()?.swap_remove(files.own());
    let mut messages = Vec::with_capacity(linker.messages.len());
    for of_one_file in linker.messages.chunk_by(|one, next| one.context.file == next.context.file) {
        let place = of_one_file[0].context.file;
        let seen = files.seen_from(place);
        for declared in of_one_file {
            messages.push(linker.message(declared, &seen).map_err(in_file(place))?);
        }
    }
    let mut sorted: Vec<_> = (0..messages.len()).filter(|place| messages[*place].is_own).collect();
    sorted.sort_by_key(|place| &messages[*place].name);
    Ok(Plan { messages, enums: linker.enums, outermost, sorted })
}

struct Linker<'a> {
    files: &'a Files,
    names: Names<'a>,
    messages: Vec<DeclaredMessage<'a>>,
    enums: Vec<Symbols>,
}

struct DeclaredMessage<'a> {
    descriptor: &'a MessageType,
    context: Context,
    nested: Vec<usize>,
}

/// What a package or a message hands down to the declarations in it.
#[derive(Clone)]
struct Context {
    file: usize,
    scope: Scope,
    full_name: String,
    features: Features,
}

impl<'a> Linker<'a> {
    /// Gives the places of the file's outermost messages.
    fn declare_file(&mut self, place: usize) -> Result<Vec<usize>, Invalid> {
        let file = &self.files.0[place].file;
        if file.package.split('.').count() > MAX_LEVELS {
            return Err(invalid!("its package nests deeper than {MAX_LEVELS} levels"));
        }
        let mut context =
            Context { file: place, scope: Scope::default(), full_name: String::new(), features: file.features()? };
        for part in file.package.split_terminator('.') {
            context = self.enter(&context, part, None)?;
        }
        self.declare_types(&context, &file.messages, &file.enums)
    }

    fn declare_types(
        &mut self,
        outer: &Context,
        messages: &'a [MessageType],
        enums: &'a [EnumType],
    ) -> Result<Vec<usize>, Invalid> {
        for descriptor in enums {
            let is_null = outer.full_name == "google.protobuf" && descriptor.name == "NullValue";
            let kind = if is_null { Kind::Null } else { Kind::Enum(self.enums.len()) };
            let name = self.enter(outer, &descriptor.name, Some(kind))?.full_name;
            self.enums.push(symbols(descriptor).map_err(|why| invalid!("the enum `{}` {why}", excerpt(&name)))?);
        }
        let mut places = Vec::new();
        for descriptor in messages {
            let place = self.messages.len();
            let mut context = self.enter(outer, &descriptor.name, Some(Kind::Message(place)))?;
            context.features = descriptor.options.features.within(outer.features);
            self.messages.push(DeclaredMessage { descriptor, context: context.clone(), nested: Vec::new() });
            self.messages[place].nested = self.declare_types(&context, &descriptor.messages, &descriptor.enums)?;
            places.push(place);
        }
        Ok(places)
    }

    /// Declares a type, or with no `kind` a package.
    fn enter(&mut self, outer: &Context, name: &'a str, kind: Option<Kind>) -> Result<Context, Invalid> {
        let full_name = if outer.full_name.is_empty() { name.into() } else { format!("{}.{name}", outer.full_name) };
        let refusal = |why: &str| invalid!("the name `{}` {why}", excerpt(&full_name));
        if name.is_empty() {
            return Err(refusal("has an empty part"));
        }
        if full_name.len() > MAX_NAME_BYTES {
            return Err(refusal(&format!("is longer than {MAX_NAME_BYTES} bytes")));
        }
        let scope = self.names.add(outer.scope, name, kind.map(|kind| (kind, outer.file)));
        Ok(Context { scope: scope.ok_or_else(|| refusal("is declared twice"))?, full_name, ..*outer })
    }

    fn message(&self, declared: &DeclaredMessage<'_>, seen: &[bool]) -> Result<Message, Invalid> {
        let DeclaredMessage { descriptor, context, nested } = declared;
        let mut written: Vec<_> = descriptor.fields.iter().collect();
        written.sort_by_key(|field| field.number);
        let (mut fields, mut required, mut names) = (Vec::<Field>::new(), Vec::new(), HashSet::new());
        for own in written {
            let refusal =
                |why: &str| invalid!("the field `{}` {why}", excerpt(&format!("{}.{}", context.full_name, own.name)));
            let (field, is_required) = self.field(own, declared, seen).map_err(|why| refusal(&why.to_string()))?;
            if !names.insert(&own.name) {
                return Err(refusal("is declared twice"));
            }
            if let Some(other) = fields.last().filter(|other| other.number == field.number) {
                return Err(refusal(&format!("has the number of `{}`", excerpt(&other.name))));
            }
            required.extend(is_required.then_some(fields.len()));
            fields.push(field);
        }
        drop_shared_json_names(&mut fields);
        let is_map_entry = is_map_entry(descriptor);
        let known = match (&*context.full_name, &*self.files.0[context.file].name) {
            ("google.protobuf.Timestamp", _) => Known::Timestamp,
            ("google.protobuf.Duration", _) => Known::Duration,
            ("google.type.Date", _) => Known::Date,
            ("google.type.Decimal", _) => Known::DecimalText,
            ("confluent.type.Decimal", _) => Known::DecimalBytes,
            (_, "google/protobuf/wrappers.proto" | "google/protobuf/struct.proto") if !is_map_entry => {
                Known::Transparent
            }
            _ => Known::No,
        };
        Ok(Message {
            name: context.full_name.clone(),
            implicit: (0..fields.len()).filter(|place| !fields[*place].has_presence).collect(),
            required,
            fields,
            nested: nested.clone(),
            is_map_entry,
            is_own: context.file == self.files.own(),
            known,
        })
    }

    /// The field, and whether it is required.
    fn field(
        &self,
        own: &descriptor::Field,
        parent: &DeclaredMessage<'_>,
        seen: &[bool],
    ) -> Result<(Field, bool), Invalid> {
        let number = u32::try_from(own.number).ok().filter(|number| (1..=MAX_FIELD_NUMBER).contains(number));
        let number = number.ok_or_else(|| invalid!("has a number that is not from 1 to {MAX_FIELD_NUMBER}"))?;
        if !is_name(&own.name) {
            return Err("has no valid name".into());
        }
        let mut features = parent.context.features;
        if let Some(index) = own.oneof {
            let oneof = usize::try_from(index).ok().and_then(|index| parent.descriptor.oneofs.get(index));
            features = oneof.ok_or("is in a `oneof` that its message lacks")?.options.features.within(features);
        }
        let features = own.options.features.within(features);
        let (mut kind, in_map) = (self.kind(own, &parent.context, seen)?, is_map_entry(parent.descriptor));
        let message = if let Kind::Message(place) = kind { Some(place) } else { None };
        let is_entry = message.is_some_and(|place| is_map_entry(self.messages[place].descriptor));
        let is_delimited = features.message_encoding == Some(Features::DELIMITED) && !is_entry && !in_map;
        if let Some(place) = message.filter(|_| is_delimited || own.type_code == TYPE_GROUP) {
            kind = Kind::Group(place);
        }
        let shape = match (own.label == LABEL_REPEATED, is_entry) {
            (true, true) => Shape::Map,
            (true, false) => Shape::List,
            (false, _) => Shape::One,
        };
        let is_implicit = features.field_presence == Some(Features::IMPLICIT) && own.label != LABEL_REQUIRED;
        // A map's value is there even if it is not written. An entry that holds entries would then have no end.
        let has_presence = shape == Shape::One
            && (!in_map || is_entry)
            && (!is_implicit || message.is_some() || own.oneof.is_some() || own.is_proto3_optional);
        let is_required = own.label == LABEL_REQUIRED || features.field_presence == Some(Features::LEGACY_REQUIRED);
        let field = Field {
            number,
            name: own.name.clone(),
            json_name: own.json_name.clone().unwrap_or_else(|| descriptor::camel_case(&own.name)),
            kind,
            shape,
            has_presence,
            verifies_utf8: features.utf8_validation != Some(Features::NONE),
            oneof: own.oneof,
        };
        Ok((field, is_required && has_presence && own.oneof.is_none()))
    }

    fn kind(&self, own: &descriptor::Field, context: &Context, seen: &[bool]) -> Result<Kind, Invalid> {
        if own.type_name.is_empty() {
            let scalar = SCALARS.iter().find(|(code, ..)| *code == own.type_code);
            return scalar.map(|(.., kind)| *kind).ok_or_else(|| "has no type".into());
        }
        self.names.find(&own.type_name, context.scope, seen).ok_or_else(|| {
            let unknown = invalid!("has the type `{}`, which is not defined", excerpt(&own.type_name));
            match self.files.lacking(context.file).join("`, `") {
                lacking if lacking.is_empty() => unknown,
                lacking => invalid!("{unknown}; of the imports, `{}` is not found", excerpt(&lacking)),
            }
        })
    }
}

/// Anyone can write `option map_entry = true`, so the message has to have an entry's two fields too.
fn is_map_entry(descriptor: &MessageType) -> bool {
    let is_single = |field: &descriptor::Field| field.label != LABEL_REPEATED && field.oneof.is_none();
    let numbered = |number| descriptor.fields.iter().find(|field| field.number == number && is_single(field));
    descriptor.options.map_entry
        && descriptor.fields.len() == 2
        && numbered(1).is_some_and(|key| key.type_name.is_empty())
        && numbered(2).is_some()
}

/// proto2 lets `a_b` and `a__b` share the JSON name `aB`, which then leads to neither.
fn drop_shared_json_names(fields: &mut [Field]) {
    let mut uses = HashMap::<String, usize>::new();
    for field in &*fields {
        *uses.entry(field.json_name.clone()).or_default() += 1;
    }
    for field in fields.iter_mut().filter(|field| uses[&field.json_name] > 1) {
        field.json_name = field.name.clone();
    }
}

fn symbols(descriptor: &EnumType) -> Result<Symbols, Invalid> {
    let mut names = HashSet::new();
    if let Some(value) = descriptor.values.iter().find(|value| !names.insert(&value.name)) {
        return Err(invalid!("has `{}` twice", excerpt(&value.name)));
    }
    let mut values: Vec<_> = descriptor.values.iter().collect();
    values.sort_by_key(|value| value.number);
    let numbers = values.chunk_by(|one, next| one.number == next.number).map(|same| match same {
        [first, _, ..] if !descriptor.options.allow_alias => {
            Err(invalid!("has two names for {}, and no `allow_alias`", first.number))
        }
        _ => Ok((same[0].number, same.iter().map(|value| value.name.clone()).collect())),
    });
    numbers.collect()
}
