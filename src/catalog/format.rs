//! The lowest snapshot format that can hold some content, so that routers need an upgrade only for what it uses.

use super::{Content, Property};
use crate::expr::{Binding, Field};

/// The highest that this release reads.
pub const LATEST_FORMAT: u32 = 2;

impl Content {
    pub fn lowest_format(&self) -> u32 {
        let properties = self.concepts.iter().flat_map(|concept| concept.properties.values());
        let bound = self.mappings.iter().flat_map(|mapping| mapping.bind.iter().flatten());
        let attributes = self.wrappers.iter().flat_map(|wrapper| &wrapper.attributes);
        let mut lists = self.wrappers.iter().flat_map(|wrapper| wrapper.each.as_slice());
        let needs_2 = self.concepts.iter().any(|concept| concept.contract)
            || properties.into_iter().any(Property::needs_format_2)
            || self.mappings.iter().any(|mapping| mapping.conditions.needs_format_2())
            || bound.chain(attributes).map(|(_, binding)| binding).any(Binding::needs_format_2)
            || lists.any(|path| path.parse().is_ok_and(|list: Field| list.needs_format_2()));
        if needs_2 { 2 } else { 1 }
    }
}
