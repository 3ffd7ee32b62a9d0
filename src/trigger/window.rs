//! One partition's events between reading and finishing: whose turn it is, and how far offsets may go.

use std::collections::{BTreeMap, HashMap, VecDeque, hash_map::Entry};

pub struct Window<J> {
    /// For each key with an event under way, the events behind that one.
    queues: HashMap<Vec<u8>, VecDeque<J>>,
    /// By offset: how many events were read before it, and its size.
    unfinished: BTreeMap<i64, (u64, usize)>,
    read: u64,
    bytes: usize,
}

impl<J> Default for Window<J> {
    fn default() -> Self {
        Self { queues: HashMap::new(), unfinished: BTreeMap::new(), read: 0, bytes: 0 }
    }
}

impl<J> Window<J> {
    /// Gives the job back if it is its turn now. One without a key waits for no other.
    pub fn add(&mut self, offset: i64, key: Option<&[u8]>, size: usize, job: J) -> Option<J> {
        self.unfinished.insert(offset, (self.read, size));
        self.read += 1;
        self.bytes += size;
        let Some(key) = key else { return Some(job) };
        match self.queues.entry(key.to_vec()) {
            Entry::Occupied(queue) => {
                queue.into_mut().push_back(job);
                None
            }
            Entry::Vacant(queue) => {
                queue.insert(VecDeque::new());
                Some(job)
            }
        }
    }

    /// Gives the job whose turn it is now.
    pub fn finish(&mut self, offset: i64, key: Option<&[u8]>) -> Option<J> {
        self.bytes -= self.unfinished.remove(&offset).map_or(0, |(_, size)| size);
        let next = self.queues.get_mut(key?)?.pop_front();
        if next.is_none() {
            self.queues.remove(key?);
        }
        next
    }

    /// The offset of the oldest unfinished event.
    pub fn oldest(&self) -> Option<i64> {
        self.unfinished.keys().next().copied()
    }

    /// How many events have been read from the oldest unfinished one on.
    pub fn span(&self) -> u64 {
        self.unfinished.values().next().map_or(0, |(before, _)| self.read - before)
    }

    /// The size of the unfinished events.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stuck_key_holds_the_mark_and_only_its_own_events() {
        let mut window = Window::default();
        let mut add = |offset, key: Option<&str>| window.add(offset, key.map(str::as_bytes), 1, offset);
        let started = [add(3, Some("a")), add(4, Some("a")), add(6, Some("b")), add(7, None), add(8, None)];
        assert_eq!(started, [Some(3), None, Some(6), Some(7), Some(8)]);
        assert_eq!([window.finish(6, Some(b"b")), window.finish(7, None), window.finish(8, None)], [None; 3]);
        assert_eq!((window.oldest(), window.span(), window.bytes()), (Some(3), 5, 2));
        assert_eq!(window.finish(3, Some(b"a")), Some(4));
        assert_eq!(window.finish(4, Some(b"a")), None);
        assert_eq!((window.oldest(), window.span(), window.bytes()), (None, 0, 0));
        assert!(window.queues.is_empty());
    }

    #[test]
    fn in_any_order_of_finishing_keys_keep_theirs_and_the_mark_passes_nothing_unfinished() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let keys: Vec<[u8; 1]> = (0..100).map(|_| [random.u8(..5)]).collect();
            let (mut window, mut running, mut done, mut added) = (Window::default(), Vec::new(), Vec::new(), 0);
            while done.len() < keys.len() {
                if added < keys.len() && (running.is_empty() || random.bool()) {
                    running.extend(window.add(added as i64, Some(&keys[added]), 1, added));
                    added += 1;
                } else {
                    let job = running.swap_remove(random.usize(..running.len()));
                    assert!((0..job).all(|earlier| keys[earlier] != keys[job] || done.contains(&earlier)));
                    done.push(job);
                    running.extend(window.finish(job as i64, Some(&keys[job])));
                }
                assert_eq!(window.oldest(), (0..added).find(|job| !done.contains(job)).map(|job| job as i64));
            }
        }
    }
}
