//! The clock, and whose turn it is.
//!
//! A driver's call to Kafka may block. The world then goes on beneath that call, on the same stack, so that anything can
//! happen between two of a driver's requests. A driver that is lower on the stack stands still meanwhile, as a thread may.

use std::{
    cell::{Cell, RefCell, RefMut},
    rc::Rc,
    time::{Duration, Instant},
};

use super::model::{Millis, Model};
use crate::config::Config;

/// Calls that are blocked beneath each other. Deeper ones let only time pass.
const MAX_DEPTH: usize = 3;

/// A thread of an instance, or whatever else acts by itself.
pub trait Actor {
    /// Says how long it sleeps. None if it has ended.
    fn step(&mut self) -> Option<Millis>;
}

struct Scheduled {
    process: Option<usize>,
    wakes_at: Millis,
    /// None while it is at work, and once it has ended.
    actor: Option<Box<dyn Actor>>,
}

pub struct World {
    pub config: Config,
    model: RefCell<Model>,
    actors: RefCell<Vec<Scheduled>>,
    depth: Cell<usize>,
    began: Instant,
}

impl World {
    pub fn new(model: Model, config: Config) -> Rc<Self> {
        let (model, actors) = (RefCell::new(model), RefCell::default());
        Rc::new(Self { config, model, actors, depth: Cell::new(0), began: Instant::now() })
    }

    pub fn model(&self) -> RefMut<'_, Model> {
        self.model.borrow_mut()
    }

    pub fn millis(&self) -> Millis {
        self.model.borrow().now
    }

    pub fn now(&self) -> Instant {
        self.began + Duration::from_millis(self.millis())
    }

    pub fn random(&self, range: std::ops::Range<u64>) -> u64 {
        self.model().random.u64(range)
    }

    /// An actor without a process is never frozen or killed, and acts beneath any number of blocked calls.
    pub fn spawn(&self, process: Option<usize>, actor: impl Actor + 'static) {
        let wakes_at = self.millis() + if process.is_some() { self.random(0..300) } else { 0 };
        self.actors.borrow_mut().push(Scheduled { process, wakes_at, actor: Some(Box::new(actor)) });
    }

    /// Drops the actors, which hold the world.
    pub fn end(&self) {
        drop(self.actors.take());
    }

    /// A request of this process is on its way. Now and then, much happens before it arrives.
    pub fn round_trip(&self, process: usize) {
        match self.random(0..20) {
            0 => self.block(process, self.random(100..2500)),
            1..5 => self.block(process, self.random(1..30)),
            _ => {}
        }
    }

    /// A thread of this process blocks for so long, and for as long as the process is frozen.
    pub fn block(&self, process: usize, time: Millis) {
        let mut until = self.millis() + time;
        while self.millis() < until {
            self.run_until(until);
            until = until.max(self.model().processes[process].frozen_until);
        }
    }

    pub fn run_until(&self, until: Millis) {
        self.depth.set(self.depth.get() + 1);
        while self.millis() < until {
            self.step(until);
        }
        self.depth.set(self.depth.get() - 1);
    }

    fn step(&self, until: Millis) {
        let (mut model, mut actors) = (self.model(), self.actors.borrow_mut());
        let (mut first, mut wakes_at) = (None, until);
        for (place, scheduled) in actors.iter().enumerate() {
            let at = match scheduled.process.map(|process| &model.processes[process]) {
                _ if scheduled.actor.is_none() => continue,
                Some(process) if process.is_dead || self.depth.get() > MAX_DEPTH => continue,
                Some(process) => scheduled.wakes_at.max(process.frozen_until),
                None => scheduled.wakes_at,
            };
            if at <= wakes_at {
                (first, wakes_at) = (Some(place), at);
            }
        }
        model.now = model.next_arrival().map_or(wakes_at, |arrival| arrival.min(wakes_at)).max(model.now);
        model.work();
        let Some(place) = first.filter(|_| wakes_at <= model.now) else { return };
        let mut actor = actors[place].actor.take().expect("it was chosen");
        drop((model, actors));
        if let Some(sleep) = actor.step() {
            let wakes_at = self.millis() + sleep.max(1);
            let scheduled = &mut self.actors.borrow_mut()[place];
            (scheduled.wakes_at, scheduled.actor) = (wakes_at, Some(actor));
        }
    }
}
