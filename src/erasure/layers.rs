//! Looking for text in bytes, and in whatever they turn out to encode. No path says where, so every layer is tried.

use std::io::Read as _;

use flate2::bufread::MultiGzDecoder;
use memchr::memmem::Finder;

use crate::{
    event::{MAX_BYTES, plain_text},
    schema::{GlueFrame, from_base64, inflate, is_gzip, without_escapes},
};

const MAX_DEPTH: usize = 16;
/// Of all layers of one record.
const MAX_OPENED_BYTES: usize = 8 * MAX_BYTES;
/// Any word decodes as base64, into noise. Shorter text would turn up in that by chance.
const MIN_IN_NOISE: usize = 6;

/// The search of one record.
pub struct Digger<'a> {
    finder: &'a Finder<'static>,
    opened_bytes: usize,
    /// Why a layer stayed closed, if one did.
    pub obstacle: Option<&'static str>,
}

impl<'a> Digger<'a> {
    pub fn new(finder: &'a Finder<'static>) -> Self {
        Self { finder, opened_bytes: 0, obstacle: None }
    }

    pub fn finds(&mut self, bytes: &[u8]) -> bool {
        self.finds_at(bytes, 0)
    }

    fn finds_at(&mut self, bytes: &[u8], depth: usize) -> bool {
        if self.finder.find(bytes).is_some() {
            return true;
        }
        self.opened_bytes += if depth > 0 { bytes.len() } else { 0 };
        if depth == MAX_DEPTH || self.opened_bytes > MAX_OPENED_BYTES {
            self.obstacle = Some("its layers are too deep or too large to open");
            return false;
        }
        if is_gzip(bytes) {
            let unpacked = self.gunzip(bytes);
            return self.finds_at(&unpacked, depth + 1);
        }
        if let Some(body) = self.inflated(bytes) {
            return self.finds_at(&body, depth + 1);
        }
        if let Some(unescaped) = without_escapes(bytes) {
            return self.finds_at(&unescaped, depth + 1);
        }
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_\r\n".contains(byte);
        bytes.split(|byte| !is_base64(byte)).any(|run| self.finds_in_base64(run, depth))
    }

    fn finds_in_base64(&mut self, run: &[u8], depth: usize) -> bool {
        let length = self.finder.needle().len();
        // Gzip can hold text that is longer than itself, and takes 20 bytes at least.
        let decoded = (run.len() > length.min(20)).then(|| from_base64(run)).flatten();
        match decoded {
            Some(decoded) if plain_text(&decoded).is_some() || is_gzip(&decoded) || is_glues_zlib(&decoded) => {
                self.finds_at(&decoded, depth + 1)
            }
            Some(noise) if length >= MIN_IN_NOISE && self.finds_at(&noise, depth + 1) => true,
            // The lines are not one value, and any of them may be one.
            _ => run.contains(&b'\n') && run.split(|byte| *byte == b'\n').any(|line| self.finds_in_base64(line, depth)),
        }
    }

    /// As much as inflates after Glue's frame. None if nothing does, as in noise that starts like that frame.
    fn inflated(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        let packed = bytes.get(GlueFrame::LENGTH..).filter(|_| is_glues_zlib(bytes))?;
        if inflate(packed, &mut body).is_err() && !body.is_empty() {
            self.obstacle = Some("it has zlib that is broken, or too large to inflate");
        }
        Some(body).filter(|body| !body.is_empty())
    }

    /// As much as unpacks.
    fn gunzip(&mut self, packed: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        match MultiGzDecoder::new(packed).take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes) {
            Err(_) => self.obstacle = Some("it has broken gzip"),
            Ok(length) if length > MAX_BYTES => self.obstacle = Some("it has gzip that is too large to unpack"),
            Ok(_) if plain_text(&bytes).is_none() && !is_gzip(&bytes) => {
                self.obstacle = Some("it has gzip with bytes inside that are no text")
            }
            Ok(_) => {}
        }
        bytes
    }
}

/// With the first byte of zlib's own header, as Java writes it.
fn is_glues_zlib(bytes: &[u8]) -> bool {
    GlueFrame::of(bytes).is_some_and(|frame| frame.is_compressed) && bytes.get(GlueFrame::LENGTH) == Some(&0x78)
}

#[cfg(test)]
mod tests {
    use std::io::Write as _;

    use base64::prelude::*;
    use proptest::prelude::*;

    use super::*;

    fn search(text: &str, bytes: &[u8]) -> (bool, Option<&'static str>) {
        let finder = Finder::new(text).into_owned();
        let mut digger = Digger::new(&finder);
        (digger.finds(bytes), digger.obstacle)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    }

    fn by_glue(bytes: &[u8]) -> Vec<u8> {
        let frame = [&[3, 5][..], &[7; 16]].concat();
        let mut packer = flate2::write::ZlibEncoder::new(frame, flate2::Compression::default());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    }

    fn wrapped(inner: Vec<u8>, layer: u8) -> Vec<u8> {
        let member = |text: String| serde_json::json!({"a": 1, "b": text}).to_string().into_bytes();
        match (layer, str::from_utf8(&inner)) {
            (0, Ok(text)) => member(text.to_owned()),
            (1, Ok(text)) => text.encode_utf16().flat_map(|unit| format!("\\u{unit:04X}").into_bytes()).collect(),
            (2, Ok(text)) => {
                percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string().into()
            }
            (3, _) => gzip(&inner),
            (4, _) => member(BASE64_URL_SAFE_NO_PAD.encode(inner)),
            (5, _) => BASE64_STANDARD.encode(inner).as_bytes().chunks(76).collect::<Vec<_>>().join(&b"\r\n"[..]),
            _ => member(BASE64_STANDARD.encode(inner)),
        }
    }

    proptest! {
        #[test]
        fn text_is_found_under_any_layers_and_other_text_is_not(layers in prop::collection::vec(0..7u8, 0..5)) {
            let bytes = layers.into_iter().fold("to \"Zoë😀\"@example.com".into(), wrapped);
            prop_assert!(search("\"Zoë😀\"@example.com", &bytes).0);
            prop_assert_eq!(search("\"Zoe😀\"@example.com", &bytes), (false, None));
        }

        #[test]
        fn no_bytes_panic(text in r"(\\u[dD+]?[89cC]?[0-9é]{0,3}|\\|%4|[a-z=\n]){0,20}") {
            prop_assert!(!search("@@@", text.as_bytes()).0);
        }
    }

    #[test]
    fn short_text_is_not_found_in_the_noise_that_a_word_decodes_to() {
        assert!(!search("ann", BASE64_STANDARD.encode(b"\xff\x00ann\xfe").as_bytes()).0);
        assert!(search("ann", format!("Dear all\n{}\n", BASE64_STANDARD.encode("to ann")).as_bytes()).0);
    }

    #[test]
    fn text_is_found_in_what_glue_has_compressed() {
        let packed = by_glue(&b"\x00\x1eann@example.com".repeat(9));
        for bytes in [packed.clone(), wrapped(packed.clone(), 6)] {
            assert!(search("ann@example.com", &bytes).0);
            assert_eq!(search("bob@example.com", &bytes), (false, None));
        }
        assert!(search("bob@example.com", &packed[..packed.len() - 2]).1.unwrap().contains("broken"));
    }

    #[test]
    fn a_layer_that_stays_closed_is_told_of() {
        let packed = gzip(&[b'a'; 5000]);
        let deep = (0..=MAX_DEPTH).fold(b"x".to_vec(), |inner, _| gzip(&inner));
        let cases = [(&packed[..20], "broken"), (&gzip(b"\0\x01"), "no text"), (&deep, "too deep")];
        for (bytes, why) in cases {
            assert!(search("ann@example.com", bytes).1.unwrap().contains(why), "{why}");
        }
    }
}
