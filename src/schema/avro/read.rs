//! One pass over an Avro payload.

use super::plan::{Node, Plan};
use crate::{
    event::MAX_NESTING,
    schema::cursor::{Flaw, Offsets, Read, check_text, take, unzigzag, varint},
};

impl Plan {
    /// Checks that the bytes are exactly one value of the schema. Gives where each outermost field starts.
    pub fn check(&self, bytes: &[u8]) -> Read<Offsets> {
        let mut reader = Reader::new(self, bytes);
        let mut offsets = Offsets::new();
        if let Node::Record(fields) = &self.nodes[self.root] {
            for (name, field) in fields {
                offsets.push((bytes.len() - reader.rest.len()) as u32);
                reader.skip::<true>(*field, 1).map_err(|flaw| flaw.within(name))?;
            }
        } else {
            reader.skip::<true>(self.root, 0)?;
        }
        match reader.rest.len() {
            0 => Ok(offsets),
            count => Err(Flaw::new(format!("has {count} trailing byte(s) after its value"))),
        }
    }
}

pub(super) struct Reader<'a> {
    pub plan: &'a Plan,
    pub rest: &'a [u8],
    /// How many more elements and fields may come. Nulls take no bytes, so the length alone does not bound the work.
    allowance: usize,
}

impl<'a> Reader<'a> {
    pub fn new(plan: &'a Plan, bytes: &'a [u8]) -> Self {
        Self { plan, rest: bytes, allowance: 65_536 + 16 * bytes.len() }
    }

    /// A reader of bytes that have been checked.
    pub fn again(plan: &'a Plan, bytes: &'a [u8]) -> Self {
        Self { plan, rest: bytes, allowance: usize::MAX }
    }

    /// Passes over one value. `CHECK` adds what does not affect its length.
    #[inline(always)]
    pub fn skip<const CHECK: bool>(&mut self, node: usize, depth: usize) -> Read<()> {
        match self.resolve(node)? {
            Node::Null | Node::Union(_) => Ok(()),
            Node::Boolean => self.boolean().map(drop),
            Node::Int(_) => self.int().map(drop),
            Node::Long(_) => varint(&mut self.rest).map(drop),
            Node::Float => take(&mut self.rest, 4).map(drop),
            Node::Double => take(&mut self.rest, 8).map(drop),
            Node::String if CHECK => check_text(self.bytes()?),
            Node::String | Node::Bytes(_) => self.bytes().map(drop),
            Node::Fixed(size, _) => take(&mut self.rest, *size).map(drop),
            Node::Enum(symbols) => self.choose(symbols, "enum").map(drop),
            container => self.skip_container::<CHECK>(container, depth + 1),
        }
    }

    #[inline(never)]
    fn skip_container<const CHECK: bool>(&mut self, container: &'a Node, depth: usize) -> Read<()> {
        if depth > MAX_NESTING {
            return Err(Flaw::too_deep());
        }
        match container {
            Node::Record(fields) => {
                self.spend(fields.len() as u64)?;
                for (name, field) in fields {
                    self.skip::<CHECK>(*field, depth).map_err(|flaw| flaw.within(name))?;
                }
                Ok(())
            }
            Node::Array(item) => self.each(|reader| reader.skip::<CHECK>(*item, depth).map(|()| true)),
            Node::Map(value) => self.each(|reader| {
                check_text(reader.bytes()?)?;
                reader.skip::<CHECK>(*value, depth).map(|()| true)
            }),
            _ => Ok(()),
        }
    }

    /// Calls `item` at each item of an array or map, which has to pass over it or return false.
    pub fn each(&mut self, mut item: impl FnMut(&mut Self) -> Read<bool>) -> Read<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            }
            let stated_size = if count < 0 { Some(self.long()?) } else { None };
            let before = self.rest.len();
            for _ in 0..count.unsigned_abs() {
                self.spend(1)?;
                if !item(self)? {
                    return Ok(());
                }
            }
            // A reader that skips by the size would see other values than we did.
            if stated_size.is_some_and(|size| size != (before - self.rest.len()) as i64) {
                return Err(Flaw::new("has a block that is not of its stated size"));
            }
        }
    }

    #[inline]
    fn spend(&mut self, values: u64) -> Read<()> {
        let left = usize::try_from(values).ok().and_then(|values| self.allowance.checked_sub(values));
        self.allowance = left.ok_or_else(|| Flaw::new("declares far more values than it has bytes"))?;
        Ok(())
    }

    /// The node, or the branch of a union that the payload takes.
    #[inline]
    pub fn resolve(&mut self, node: usize) -> Read<&'a Node> {
        match &self.plan.nodes[node] {
            Node::Union(branches) => Ok(&self.plan.nodes[*self.choose(branches, "union")?]),
            node => Ok(node),
        }
    }

    #[inline]
    pub fn choose<T>(&mut self, choices: &'a [T], of: &str) -> Read<&'a T> {
        let index = self.long()?;
        let choice = usize::try_from(index).ok().and_then(|index| choices.get(index));
        choice.ok_or_else(|| Flaw::new(format!("has the {of} index {index}, out of {} choices", choices.len())))
    }

    #[inline]
    pub fn boolean(&mut self) -> Read<bool> {
        match take(&mut self.rest, 1)? {
            [0] => Ok(false),
            [1] => Ok(true),
            _ => Err(Flaw::new("has a boolean that is neither 0 nor 1")),
        }
    }

    #[inline]
    pub fn long(&mut self) -> Read<i64> {
        varint(&mut self.rest).map(unzigzag)
    }

    #[inline]
    pub fn int(&mut self) -> Read<i64> {
        i32::try_from(self.long()?).map(i64::from).map_err(|_| Flaw::new("has an int of more than 32 bits"))
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Read<&'a [u8]> {
        let length = u64::try_from(self.long()?).map_err(|_| Flaw::new("has a negative length"))?;
        take(&mut self.rest, length)
    }
}
