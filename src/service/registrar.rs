//! Registers the schemas of typed routes ahead of their events, and reports the routes that lack an id.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use crate::{
    context::Context,
    policy::{Named, Policy},
    schema_registry::{Standing, State},
    store::{InForce, Live},
    telemetry::{Part, schemas::ROUTE_SCHEMAS},
};

const EVERY: Duration = Duration::from_secs(1);
const BEFORE_A_BOUNDED_RUN: Duration = Duration::from_secs(15);
/// A `*` may name a whole catalog. Past this many for one route, a concept's schema waits for its first event.
const MOST_BY_PATTERN: usize = 100;

/// Follows the policy in force in a task of its own, until `stop`.
pub fn keep_registered(context: &Context) {
    let (live, stop) = (context.live.clone(), context.stop.clone());
    context.runtime.spawn(async move {
        tokio::select! {
            () = stop.raised() => {}
            () = follow(&live) => {}
        }
    });
}

/// For a run that ends by itself, and so would leave held what it routes before a slow registry has answered.
/// Not for a tokio worker thread.
pub fn await_registered(InForce { policy, schemas, .. }: &InForce) {
    let deadline = Instant::now() + BEFORE_A_BOUNDED_RUN;
    let ahead: Vec<_> = ahead_of_events(policy).filter_map(|named| policy.typed_output(&named).ok()).collect();
    ahead.iter().for_each(|typed| schemas.request(&typed.registration));
    for typed in &ahead {
        schemas.wait(&typed.registration, deadline.saturating_duration_since(Instant::now()));
    }
}

async fn follow(live: &Live) {
    let mut reported = BTreeSet::<String>::new();
    loop {
        let in_force = live.load_full();
        let InForce { policy, schemas, .. } = &*in_force;
        let ahead: Vec<_> = ahead_of_events(policy).map(|named| (policy.typed_output(&named), named)).collect();
        let routes: BTreeSet<_> = ahead.iter().map(|(_, named)| named.route.name.clone()).collect();
        reported.difference(&routes).for_each(|gone| forget(gone));
        reported = routes;
        while live.load().generation == in_force.generation {
            let mut by_route = BTreeMap::<_, Vec<_>>::new();
            for (typed, named) in &ahead {
                let asked = match typed {
                    Ok(typed) if let Some(answer) = schemas.cached(&typed.registration) => Ok((typed, answer)),
                    Ok(typed) => {
                        schemas.request(&typed.registration);
                        continue;
                    }
                    Err(why) => Err(why),
                };
                by_route.entry(&named.route.name).or_default().push(Standing::new(named, asked));
            }
            by_route.into_iter().for_each(|(route, standings)| report(route, &standings));
            tokio::time::sleep(EVERY).await;
        }
    }
}

fn ahead_of_events(policy: &Policy) -> impl Iterator<Item = Named<'_>> {
    let mut by_pattern = BTreeMap::new();
    policy.named_by_typed_routes().filter(move |named| {
        let count = by_pattern.entry(&named.route.name).or_insert(0);
        *count += usize::from(named.is_by_pattern);
        !named.is_by_pattern || *count <= MOST_BY_PATTERN
    })
}

fn report(route: &str, standings: &[Standing]) {
    for state in State::ALL {
        let count = standings.iter().filter(|one| one.state == state).count();
        ROUTE_SCHEMAS.with_label_values(&[route, &state.code()]).set(count as i64);
    }
    let (part, lacking) = (Part::RouteSchema(route.to_owned()), standings.iter().find(|one| one.id.is_none()));
    match (part.trouble(), lacking) {
        (None, Some(lacking)) => tracing::warn!(route, "{lacking}"),
        (Some(_), None) => tracing::info!(route, "the route has an id for each of its schemas again"),
        _ => {}
    }
    part.set(lacking);
}

fn forget(route: &str) {
    State::ALL.iter().for_each(|state| drop(ROUTE_SCHEMAS.remove_label_values(&[route, &state.code()])));
    Part::RouteSchema(route.to_owned()).clear();
}
