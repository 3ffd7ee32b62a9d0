//! How a serializer says which schema it wrote with: in a prefix of the value, or in headers.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Artifact, GlueFrame, Question, source::is_askable};
use crate::{
    ids::{Finding, Reason},
    record::Header,
};

/// How a framed value starts. Bytes alone cannot tell apart those that start with a zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Framing {
    /// A 4-byte id: Confluent's serializers, and Apicurio 3's by default.
    #[default]
    Confluent,
    /// An 8-byte global id: Apicurio 2's serializers with headers turned off.
    Apicurio,
    /// An 8-byte content id: the same with `use-id: contentId`.
    ApicurioContentId,
    /// A 4-byte global id: Apicurio's serializers with `as-confluent` and `use-id: globalId`.
    ApicurioAsConfluent,
    /// The byte 3, a byte for the compression, and a 16-byte id: AWS Glue's serializers.
    Glue,
    /// Values have no prefix. Headers and `dataschema` still name schemas.
    None,
}

impl Framing {
    pub(super) fn id_bytes(self) -> usize {
        match self {
            Self::Confluent | Self::ApicurioAsConfluent => 4,
            Self::Apicurio | Self::ApicurioContentId => 8,
            Self::Glue => 16,
            Self::None => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<'h> {
    pub schema: Question,
    /// How many bytes of the value it takes up.
    pub length: usize,
    pub message: MessageHint<'h>,
    pub avro: AvroEncoding,
    /// Whether zlib follows the frame.
    pub is_compressed: bool,
}

/// How the serializer that made a frame writes Avro.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AvroEncoding {
    Binary,
    /// Binary, but a schema that is just `bytes` has no length.
    Confluent,
    Json,
}

impl<'h> Frame<'h> {
    /// `encoding` is the value of Apicurio's header of that name.
    fn new(schema: Question, length: usize, message: MessageHint<'h>, encoding: Option<&[u8]>) -> Self {
        let avro = match (encoding, &schema) {
            (Some(name), _) if name.eq_ignore_ascii_case(b"JSON") => AvroEncoding::Json,
            (None, Question::Id(..) | Question::Guid(_)) => AvroEncoding::Confluent,
            _ => AvroEncoding::Binary,
        };
        Self { schema, length, message, avro, is_compressed: false }
    }

    fn of_glue(GlueFrame { version_id, is_compressed }: GlueFrame) -> Self {
        let frame = Self::new(Question::GlueVersion(version_id), GlueFrame::LENGTH, MessageHint::Sorted, None);
        Self { is_compressed, ..frame }
    }
}

/// A prefix that names a schema in none of the configured registries.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// AWS Glue's id of a schema version. The body after it may be compressed.
    Glue([u8; 16]),
    /// The fingerprint of Avro's single-object encoding.
    SingleObject(u64),
}

impl Mark {
    pub const SINGLE_OBJECT_LENGTH: usize = 10;

    #[inline]
    pub fn of(value: &[u8]) -> Option<Self> {
        match value {
            [0xc3, 1, rest @ ..] => Some(Self::SingleObject(u64::from_le_bytes(*rest.first_chunk()?))),
            _ => GlueFrame::of(value).map(|frame| Self::Glue(frame.version_id)),
        }
    }
}

/// Where a Protobuf payload's message type is told, since an id names a whole file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageHint<'h> {
    /// Right after the frame.
    Follows,
    /// Right after the frame, as Glue's one index among all messages by name.
    Sorted,
    Indexes(&'h [u8]),
    Name(&'h str),
    /// In Apicurio's header, if there is one, and perhaps at the value's start too.
    Apicurio(Option<&'h str>),
    /// Nowhere: it is the file's first.
    First,
}

/// Why a value that is marked as framed names no schema.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum FrameError {
    #[error("the payload ends inside its schema id: the frame is short")]
    Short,
    #[error("the header `{0}` holds no schema id")]
    Header(&'static str),
}

impl From<FrameError> for Finding {
    fn from(error: FrameError) -> Self {
        Reason::SchemaViolation.because(error.to_string())
    }
}

/// The frame of a value, if it has one. Headers come first, as in the serializers' own readers.
pub fn read_frame<'h>(
    value: &[u8],
    headers: &'h [Header<'h>],
    framing: Framing,
) -> Result<Option<Frame<'h>>, FrameError> {
    // Glue's serializers write no headers, so any that are there were left by an earlier producer.
    if framing == Framing::Glue {
        let frame = GlueFrame::starts(value).then(|| GlueFrame::of(value).map(Frame::of_glue).ok_or(FrameError::Short));
        return frame.transpose();
    }
    let mut encoding = None;
    if headers.iter().any(|header| names_schema(&header.name)) {
        encoding = last_header(headers, "apicurio.value.encoding");
        if let Some((schema, message)) = frame_in_headers(headers)? {
            return Ok(Some(Frame::new(schema, 0, message, encoding)));
        }
    }
    // A GUID's mark is also how much unframed Avro starts, so it counts only before a whole GUID.
    let framed = match value.first() {
        Some(0) => framing != Framing::None,
        Some(1) => framing == Framing::Confluent && value.len() > 16,
        _ => false,
    };
    if !framed {
        return Ok(None);
    }
    let (schema, length) = prefix(value, framing).ok_or(FrameError::Short)?;
    Ok(Some(Frame::new(schema, length, MessageHint::Follows, encoding)))
}

/// Whether a header is part of a framing, and so is void once the payload is decoded.
pub fn names_schema(header_name: &[u8]) -> bool {
    header_name == b"__value_schema_id"
        || header_name.starts_with(b"apicurio.value.")
        || header_name == b"apicurio.protobuf.type"
}

fn prefix(bytes: &[u8], framing: Framing) -> Option<(Question, usize)> {
    let (mark, rest) = bytes.split_first()?;
    let short = || rest.first_chunk().copied().map(u32::from_be_bytes);
    let long = || rest.first_chunk().copied().map(u64::from_be_bytes);
    Some(match (mark, framing) {
        (0, Framing::Confluent) => (Question::Id(short()?, None), 5),
        (0, Framing::ApicurioAsConfluent) => (Question::GlobalId(short()?.into()), 5),
        (0, Framing::Apicurio) => (Question::GlobalId(long()?), 9),
        (0, Framing::ApicurioContentId) => (Question::ContentId(long()?), 9),
        (1, Framing::Confluent) => (Question::Guid(*rest.first_chunk()?), 17),
        _ => return None,
    })
}

fn last_header<'h>(headers: &'h [Header<'h>], name: &str) -> Option<&'h [u8]> {
    headers.iter().rfind(|header| *header.name == *name.as_bytes())?.value.as_deref()
}

fn frame_in_headers<'h>(headers: &'h [Header<'h>]) -> Result<Option<(Question, MessageHint<'h>)>, FrameError> {
    let header = |name: &str| last_header(headers, name);
    if let Some(bytes) = header("__value_schema_id") {
        let (schema, length) = prefix(bytes, Framing::Confluent).ok_or(FrameError::Header("__value_schema_id"))?;
        let message = if length < bytes.len() { MessageHint::Indexes(&bytes[length..]) } else { MessageHint::First };
        return Ok(Some((schema, message)));
    }
    let number = |name: &'static str| {
        header(name)
            .map(|bytes| bytes.try_into().map(u64::from_be_bytes).map_err(|_| FrameError::Header(name)))
            .transpose()
    };
    let text = |name: &'static str| {
        let read = |bytes| str::from_utf8(bytes).ok().filter(|text| is_askable(text)).ok_or(FrameError::Header(name));
        header(name).map(read).transpose()
    };
    let schema = if let Some(id) = number("apicurio.value.globalId")? {
        Question::GlobalId(id)
    } else if let Some(id) = number("apicurio.value.contentId")? {
        Question::ContentId(id)
    } else if let Some(hash) = text("apicurio.value.contentHash")? {
        Question::ContentHash(hash.into())
    } else if let Some(id) = text("apicurio.value.artifactId")? {
        Question::Artifact(Arc::new(Artifact {
            group: text("apicurio.value.groupId")?.unwrap_or("default").to_owned(),
            id: id.to_owned(),
            version: text("apicurio.value.version")?.ok_or(FrameError::Header("apicurio.value.version"))?.to_owned(),
        }))
    } else {
        return Ok(None);
    };
    Ok(Some((schema, MessageHint::Apicurio(text("apicurio.protobuf.type")?))))
}
