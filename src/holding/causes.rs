//! Counts entries by their cause, and finds the largest causes however many there are.

use std::{cmp::Reverse, hash::BuildHasher};

use foldhash::{HashMap, quality::RandomState};
use jiff::Timestamp;

/// A producer chooses its `type`, so there may be a cause for each event. Every cause is counted, under a hash of its
/// key, and only the largest keep a description, `T`.
pub struct Causes<T> {
    most: usize,
    hasher: RandomState,
    sizes: HashMap<u64, Size>,
    described: HashMap<u64, T>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub count: usize,
    /// When its entries were held, in seconds since the epoch.
    oldest: u32,
    newest: u32,
}

impl Size {
    pub fn oldest(self) -> Timestamp {
        Timestamp::from_second(self.oldest.into()).unwrap_or_default()
    }

    pub fn newest(self) -> Timestamp {
        Timestamp::from_second(self.newest.into()).unwrap_or_default()
    }
}

impl<T> Causes<T> {
    pub fn keeping(most: usize) -> Self {
        Self { most, hasher: RandomState::default(), sizes: HashMap::default(), described: HashMap::default() }
    }

    /// `describe` is called for a cause's first entry, and for a later one if the description was dropped meanwhile.
    pub fn count(&mut self, key: impl std::hash::Hash, since: Timestamp, describe: impl FnOnce() -> T) {
        let (hash, second) = (self.hasher.hash_one(key), since.as_second().try_into().unwrap_or(u32::MAX));
        let size = self.sizes.entry(hash).or_insert(Size { count: 0, oldest: second, newest: second });
        *size = Size { count: size.count + 1, oldest: size.oldest.min(second), newest: size.newest.max(second) };
        self.described.entry(hash).or_insert_with(describe);
        if self.described.len() >= 2 * self.most {
            // A cause that is dropped has `most` others ahead of it, unless another entry comes and brings it back.
            self.described = self.take_largest().into_iter().collect();
        }
    }

    /// How many causes there are, described or not.
    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// The largest first, and of equals the oldest.
    pub fn largest(mut self) -> Vec<(Size, T)> {
        self.take_largest().into_iter().map(|(hash, description)| (self.sizes[&hash], description)).collect()
    }

    fn take_largest(&mut self) -> Vec<(u64, T)> {
        let mut all: Vec<_> = self.described.drain().collect();
        all.sort_by_cached_key(|(hash, _)| (Reverse(self.sizes[hash].count), self.sizes[hash].oldest));
        all.truncate(self.most);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_causes_have_their_exact_counts_in_any_order_of_entries() {
        for seed in 0..20 {
            let mut entries: Vec<u32> = (0..300).chain([1000; 7]).chain([1001; 2]).chain([1002; 40]).collect();
            fastrand::Rng::with_seed(seed).shuffle(&mut entries);
            let mut causes = Causes::keeping(3);
            entries.iter().for_each(|&key| causes.count(key, Timestamp::UNIX_EPOCH, || key));
            assert!(causes.len() == 303 && causes.described.len() < 6);
            let largest: Vec<_> = causes.largest().into_iter().map(|(size, key)| (key, size.count)).collect();
            assert_eq!(largest, [(1002, 40), (1000, 7), (1001, 2)]);
        }
    }
}
