//! The CRC-64-AVRO of a schema's parsing canonical form, by which the single-object encoding names it.

use std::collections::HashSet;

use super::plan::{Node, Plan};

const POLYNOMIAL: u64 = 0xc15d_213a_a4d7_a795;

enum Piece<'p> {
    Text(&'p str),
    Type(usize),
}

impl Plan {
    pub fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| self.digest(false))
    }

    /// The canonical form leaves out logical types, so schemas of one fingerprint can still give different values.
    pub fn reads_like(&self, other: &Self) -> bool {
        let meaning = |plan: &Self| *plan.fingerprint_with_logical_types.get_or_init(|| plan.digest(true));
        meaning(self) == meaning(other)
    }

    /// The walk keeps its own stack, as named types can form a chain of any length.
    fn digest(&self, with_logical_types: bool) -> u64 {
        let mut crc = POLYNOMIAL;
        let mut write = |text: &str| {
            for byte in text.bytes() {
                crc = (0..8).fold(crc ^ u64::from(byte), |crc, _| (crc >> 1) ^ (POLYNOMIAL * (crc & 1)));
            }
        };
        let (mut pending, mut defined) = (vec![Piece::Type(self.root)], HashSet::new());
        while let Some(piece) = pending.pop() {
            let place = match piece {
                Piece::Text(text) => {
                    write(text);
                    continue;
                }
                Piece::Type(place) => place,
            };
            let (name, start) = (self.type_name(place), pending.len());
            match &self.nodes[place] {
                Node::Record(fields) if defined.insert(name) => {
                    write(&format!(r#"{{"name":"{name}","type":"record","fields":["#));
                    for (index, (name, field)) in fields.iter().enumerate() {
                        pending.extend([comma(index), r#"{"name":""#, name, r#"","type":"#].map(Piece::Text));
                        pending.extend([Piece::Type(*field), Piece::Text("}")]);
                    }
                    pending.push(Piece::Text("]}"));
                }
                Node::Enum(symbols) if defined.insert(name) => {
                    let symbols: Vec<_> = symbols.iter().map(|symbol| format!(r#""{symbol}""#)).collect();
                    write(&format!(r#"{{"name":"{name}","type":"enum","symbols":[{}]}}"#, symbols.join(",")));
                }
                Node::Fixed(size, _) if defined.insert(name) => {
                    write(&format!(r#"{{"name":"{name}","type":"fixed","size":{size}}}"#));
                }
                Node::Array(items) => {
                    pending.extend([Piece::Text(r#"{"type":"array","items":"#), Piece::Type(*items), Piece::Text("}")]);
                }
                Node::Map(values) => {
                    pending.extend([Piece::Text(r#"{"type":"map","values":"#), Piece::Type(*values), Piece::Text("}")]);
                }
                Node::Union(branches) => {
                    write("[");
                    for (index, branch) in branches.iter().enumerate() {
                        pending.extend([Piece::Text(comma(index)), Piece::Type(*branch)]);
                    }
                    pending.push(Piece::Text("]"));
                }
                _ => ["\"", name, "\""].into_iter().for_each(&mut write),
            }
            pending[start..].reverse();
            match &self.nodes[place] {
                Node::Int(counts) | Node::Long(counts) if with_logical_types => write(&format!("{counts:?}")),
                Node::Bytes(holds) | Node::Fixed(_, holds) if with_logical_types => write(&format!("{holds:?}")),
                _ => {}
            }
        }
        crc
    }
}

fn comma(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}
