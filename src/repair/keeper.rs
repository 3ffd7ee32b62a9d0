//! A router's thread that leaves on the state topic what a later repair has to know of its policies.

use std::{
    collections::HashMap,
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{ignore_records::IgnoreRecord, in_force::RoutersView};
use crate::{context::Context, store::InForce, topics::StateStore};

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct PolicyKeeper(JoinHandle<()>);

impl PolicyKeeper {
    pub fn start(context: &Context, store: &StateStore) -> std::io::Result<Self> {
        let (live, stop, store) = (context.live.clone(), context.stop.clone(), store.clone());
        let follow = move || {
            let _guard = stop.on_panic("the keeper of policies");
            let (mut kept, mut is_last_look) = (HashMap::new(), false);
            loop {
                keep_news(&live.load_full(), &mut kept, &store);
                if is_last_look {
                    return;
                }
                is_last_look = stop.sleep(LOOK_EVERY);
            }
        };
        thread::Builder::new().name("policies".into()).spawn(follow).map(Self)
    }

    /// Once `stop` is raised. All is then handed to the store.
    pub fn finish(self) {
        let _ = self.0.join();
    }
}

fn keep_news(in_force: &InForce, kept: &mut HashMap<String, RoutersView>, store: &StateStore) {
    for (authority, view) in RoutersView::all_of(in_force) {
        if kept.get(authority) == Some(&view) {
            continue;
        }
        let (key, value) = view.record(authority);
        store.write_later(key, value);
        kept.insert(authority.to_owned(), view);
        let of_authority = in_force.policy.authorities().iter().filter(|one| one.id == authority);
        of_authority.filter_map(|one| one.snapshot.as_deref()).for_each(|one| IgnoreRecord::keep_all(one, store));
    }
}
