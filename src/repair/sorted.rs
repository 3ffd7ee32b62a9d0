//! Sorting through temporary files, so that memory does not grow with the number of items.

use std::{borrow::Cow, convert::Infallible, fs::File, marker::PhantomData};

use anyhow::Context as _;
use grenad::{MergeFunction, MergerIter, SortAlgorithm, Sorter};
use serde::{Serialize, de::DeserializeOwned};

/// The least that grenad takes.
const MEMORY: usize = 10 << 20;
/// Beyond so many files, all are rewritten as one. Each takes a descriptor and a block in memory.
const MOST_FILES: usize = 500;

/// No key is there twice, as each ends in its item's number.
struct NoMerge;

impl MergeFunction for NoMerge {
    type Error = Infallible;

    fn merge<'a>(&self, _: &[u8], values: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Infallible> {
        Ok(values[0].clone())
    }
}

pub struct Unsorted<T> {
    sorter: Sorter<NoMerge>,
    count: u64,
    items: PhantomData<T>,
}

/// By their keys, and in the order of their coming where those are equal.
pub struct Sorted<T> {
    merger: MergerIter<File, NoMerge>,
    next: Option<(u128, T)>,
}

fn in_temporary_files() -> String {
    format!("cannot sort in the temporary folder {} (name another in TMPDIR)", std::env::temp_dir().display())
}

impl<T: Serialize + DeserializeOwned> Unsorted<T> {
    pub fn new() -> Self {
        let mut builder = Sorter::builder(NoMerge);
        builder.dump_threshold(MEMORY).max_nb_chunks(MOST_FILES).sort_algorithm(SortAlgorithm::Unstable);
        Self { sorter: builder.build(), count: 0, items: PhantomData }
    }

    pub fn push(&mut self, key: u128, item: &T) -> anyhow::Result<()> {
        self.count += 1;
        let key = [&key.to_be_bytes()[..], &self.count.to_be_bytes()].concat();
        self.sorter.insert(key, postcard::to_stdvec(item)?).with_context(in_temporary_files)
    }

    pub fn sort(self) -> anyhow::Result<Sorted<T>> {
        let merger = self.sorter.into_stream_merger_iter().with_context(in_temporary_files)?;
        let mut sorted = Sorted { merger, next: None };
        sorted.take()?;
        Ok(sorted)
    }
}

impl<T: DeserializeOwned> Sorted<T> {
    pub fn next_key(&self) -> Option<u128> {
        self.next.as_ref().map(|(key, _)| *key)
    }

    pub fn take(&mut self) -> anyhow::Result<Option<(u128, T)>> {
        let after = match self.merger.next().with_context(in_temporary_files)? {
            Some((key, item)) => Some((u128::from_be_bytes(key[..16].try_into()?), postcard::from_bytes(item)?)),
            None => None,
        };
        Ok(std::mem::replace(&mut self.next, after))
    }

    /// The items that come next, if they have this key.
    pub fn take_all(&mut self, key: u128) -> anyhow::Result<Vec<T>> {
        let mut items = Vec::new();
        while self.next_key() == Some(key) {
            items.extend(self.take()?.map(|(_, item)| item));
        }
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_fits_in_memory_comes_back_by_key_and_then_in_order() {
        let (mut unsorted, filler) = (Unsorted::new(), "x".repeat(MEMORY / 8));
        (0..30).for_each(|number| unsorted.push(2 - number % 3, &(number, filler.clone())).unwrap());
        let mut sorted: Sorted<(u128, String)> = unsorted.sort().unwrap();
        for key in 0..3 {
            let numbers: Vec<_> = sorted.take_all(key).unwrap().into_iter().map(|(number, _)| number).collect();
            assert_eq!(numbers, Vec::from_iter((2 - key..30).step_by(3)));
        }
        assert_eq!(sorted.next_key(), None);
    }
}
