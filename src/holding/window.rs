//! Reads entries back in a given order, with bounded memory.

use std::{collections::BTreeMap, ops::ControlFlow};

use super::index::EntryPlace;
use crate::{
    kafka::{Partition, Range, Result, Scan},
    record::{OwnedRecord, Record, held::with_unfolded},
    writer::Visit,
};

const MAX_ENTRIES: usize = 8192;
const MAX_KIBIBYTES: usize = 16 << 10;
/// Reading past this many records costs about as much as a new fetch.
const MAX_GAP: i64 = 4096;

/// Visits the entries at the first of these places, in their order, and says how many are done with: one at least.
/// One whose record has been compacted away is passed over. A break ends it after that record.
pub fn read(
    reader: &mut dyn Scan,
    partition: &Partition,
    places: &[EntryPlace],
    visit: &mut Visit<'_>,
) -> Result<usize> {
    let mut kibibytes = 0;
    let fits = |entry: &&EntryPlace| {
        let has_room = kibibytes < MAX_KIBIBYTES;
        kibibytes += usize::from(entry.kibibytes);
        has_room
    };
    let places = &places[..places.iter().take(MAX_ENTRIES).take_while(fits).count()];
    let mut by_offset: Vec<_> = places.iter().enumerate().map(|(place, entry)| (entry.offset, place)).collect();
    by_offset.sort_unstable();
    let mut queue = Queue { done: 0, early: BTreeMap::new(), visit };
    for stretch in by_offset.chunk_by(|a, b| b.0 - a.0 <= MAX_GAP) {
        let range = Range { partition: partition.clone(), from: stretch[0].0, to: stretch[stretch.len() - 1].0 + 1 };
        let (mut wanted, mut flow) = (stretch.iter().peekable(), ControlFlow::Continue(()));
        reader.scan(&[range], &mut |stored| {
            while flow.is_continue()
                && let Some((offset, place)) = wanted.next_if(|(offset, _)| *offset <= stored.offset)
            {
                flow = queue.offer(*place, (*offset == stored.offset).then_some(stored));
            }
            flow
        })?;
        if flow.is_break() || wanted.try_for_each(|(_, place)| queue.offer(*place, None)).is_break() {
            break;
        }
    }
    Ok(queue.done)
}

/// Keeps only the records that come before their turn.
struct Queue<'q, 'v> {
    done: usize,
    early: BTreeMap<usize, Option<OwnedRecord>>,
    visit: &'q mut Visit<'v>,
}

impl Queue<'_, '_> {
    fn offer(&mut self, place: usize, stored: Option<&Record<'_>>) -> ControlFlow<()> {
        if place != self.done {
            self.early.insert(place, stored.map(|stored| stored.to_owned_record()));
            return ControlFlow::Continue(());
        }
        self.serve(stored)?;
        while let Some(kept) = self.early.remove(&self.done) {
            self.serve(kept.as_ref().map(OwnedRecord::view).as_ref())?;
        }
        ControlFlow::Continue(())
    }

    fn serve(&mut self, stored: Option<&Record<'_>>) -> ControlFlow<()> {
        self.done += 1;
        stored.map_or(ControlFlow::Continue(()), |stored| {
            with_unfolded(stored, |stored| (self.visit)(self.done - 1, stored))
        })
    }
}
