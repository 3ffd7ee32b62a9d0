//! The one read-decide-write of release, redrive and replay: a window of stored records, committed as one.

use std::{ops::ControlFlow, time::Duration};

use super::{Fence, Transport, Writer, pace::Pace};
use crate::{
    kafka::{Kind, Result},
    pacing::Rate,
    record::Record,
    stop::Stop,
};

/// A window ends after this time, so that its transaction stays short and rebalances are answered.
const MAX_TIME: Duration = Duration::from_secs(2);
/// Each refused batch has one more topic probed.
const MAX_REFUSED_BATCHES: usize = 4;

/// Takes a record with its place in the window. A break ends the window after that record.
pub type Visit<'v> = dyn FnMut(usize, &Record<'_>) -> ControlFlow<()> + 'v;

impl<T: Transport> Writer<T> {
    /// Has `take_turn` keep to this rate, if there is one. `stop` ends its waits.
    ///
    /// `write_window` may then be done with no record at all, so the loop around it has to look at `stop`.
    pub fn paced(mut self, rate: Option<Rate>, stop: &Stop) -> Self {
        self.pace = rate.map(|rate| Pace::new(rate, stop));
        self
    }

    /// For the `serve` of `write_window`, once it knows that it will act on so many events, and before it does.
    /// If this says no, `serve` writes and counts nothing: the window ends before that record, and a later one has it again.
    pub fn take_turn(&mut self, events: usize) -> bool {
        self.pace.as_mut().is_none_or(|pace| events == 0 || pace.take_turn(events, self.transport.now()))
    }

    /// Has `serve` decide and write each record that `read` gives, and commits. `read` says how many it is done with.
    ///
    /// If a topic refuses a batch, the window starts over with a new tally and finds the record at fault, so both have
    /// to be fit to repeat. After an error the writer has been recovered if it could be, and the window may count or not.
    /// A `paced` writer may be done with none.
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
            if self.pace.as_mut().is_some_and(|pace| !pace.opens_window(self.transport.now())) {
                return Ok((0, Tally::default()));
            }
            let (deadline, mut tally, mut served) = (self.now() + MAX_TIME, Tally::default(), Ok(()));
            let mut denied = None;
            let done = read(&mut |place, record| {
                served = serve(place, record, self, &mut tally);
                denied = self.pace.as_ref().is_some_and(Pace::has_denied).then_some(place);
                let goes_on = served.is_ok() && denied.is_none() && self.now() < deadline;
                if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            let done = done.map(|done| denied.unwrap_or(done));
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
