//! AWS Glue's frame: the byte 3, a byte that tells the compression, and the id of a schema version.

use std::io::Read as _;

use flate2::bufread::ZlibDecoder;

use crate::{
    event::MAX_BYTES,
    ids::{Finding, Reason},
};

const VERSION: u8 = 3;
const PLAIN: u8 = 0;
const ZLIB: u8 = 5;

#[derive(Clone, Copy)]
pub struct GlueFrame {
    pub version_id: [u8; 16],
    pub is_compressed: bool,
}

impl GlueFrame {
    pub const LENGTH: usize = 18;

    /// Whether the value starts as a frame does, however soon it ends.
    #[inline]
    pub(super) fn starts(value: &[u8]) -> bool {
        matches!(value, [VERSION, PLAIN | ZLIB, ..])
    }

    #[inline]
    pub fn of(value: &[u8]) -> Option<Self> {
        let [VERSION, compression @ (PLAIN | ZLIB), rest @ ..] = value else { return None };
        Some(Self { version_id: *rest.first_chunk()?, is_compressed: *compression == ZLIB })
    }

    /// The frame of a body that is not compressed.
    pub fn plain(version_id: &[u8; 16]) -> Vec<u8> {
        [&[VERSION, PLAIN][..], version_id].concat()
    }
}

/// Appends what a zlib stream holds, which has to be all of `packed`. After a failure, `out` has as much as was read.
pub fn inflate(packed: &[u8], out: &mut Vec<u8>) -> Result<(), Finding> {
    let broken = |why: &str| Reason::SchemaViolation.because(format!("the payload's frame says zlib, and {why}"));
    let mut decoder = ZlibDecoder::new(packed);
    match decoder.by_ref().take(MAX_BYTES as u64 + 1).read_to_end(out) {
        Err(error) => Err(broken(&format!("it does not inflate ({error})"))),
        Ok(size) if size > MAX_BYTES => {
            Err(Reason::EventTooLarge.because(format!("the payload inflates to more than {} MiB", MAX_BYTES >> 20)))
        }
        Ok(_) if !decoder.get_ref().is_empty() => Err(broken("bytes follow the compressed ones")),
        Ok(_) => Ok(()),
    }
}
