//! The one read-decide-write of release, redrive and replay: a window of stored records, committed as one.

use std::{ops::ControlFlow, time::Duration};

use super::{Fence, Transport, Writer};
use crate::{
    kafka::{Kind, Result},
    record::Record,
};

/// A window ends after this time, so that its transaction stays short and rebalances are answered.
const MAX_TIME: Duration = Duration::from_secs(2);
/// Each refused batch has one more topic probed.
const MAX_REFUSED_BATCHES: usize = 4;

/// Takes a record with its place in the window. A break ends the window after that record.
pub type Visit<'v> = dyn FnMut(usize, &Record<'_>) -> ControlFlow<()> + 'v;

impl<T: Transport> Writer<T> {
    /// Has `serve` decide and write each record that `read` gives, and commits. `read` says how many it is done with.
    ///
    /// If a topic refuses a batch, the window starts over with a new tally and finds the record at fault, so both have
    /// to be fit to repeat. After an error the writer has been recovered if it could be, and the window may count or not.
    pub fn write_window<Tally: Default>(
        &mut self,
        fence: Option<Fence<'_, T>>,
        mut read: impl FnMut(&mut Visit<'_>) -> Result<usize>,
        mut serve: impl FnMut(usize, &Record<'_>, &mut Self, &mut Tally) -> Result<()>,
    ) -> Result<(usize, Tally)> {
        if self.machine.failure().is_some() {
            self.recover()?;
        }
        let mut refused_batches = 0;
        loop {
            let (deadline, mut tally, mut served) = (self.now() + MAX_TIME, Tally::default(), Ok(()));
            let done = read(&mut |place, record| {
                served = serve(place, record, self, &mut tally);
                if served.is_ok() && self.now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            let error = match done.and_then(|done| served.and_then(|()| self.commit(fence)).map(|()| done)) {
                Ok(done) => return Ok((done, tally)),
                Err(error) if error.kind == Kind::Purged => self.root_failure(),
                Err(error) => error,
            };
            refused_batches += 1;
            let was_a_batch = error.kind.is_refusal() && self.machine.failure().is_some();
            if self.recover().is_err() || !was_a_batch || refused_batches > MAX_REFUSED_BATCHES {
                return Err(error);
            }
        }
    }
}
