//! Which of today's routes are the ones that an entry remembers. A name can change, and so can a topic.

use foldhash::HashSet;

use crate::{
    policy::Route,
    record::held::{KnownRoute, Progress},
};

/// The places among `Settings::routes` of what a remembered route is today.
pub(super) enum CurrentRoutes {
    Named(usize),
    /// The routes that write to its topic in its stead. None do if it has been deleted.
    Renamed(Vec<usize>),
}

impl CurrentRoutes {
    pub fn places(&self) -> &[usize] {
        match self {
            Self::Named(place) => std::slice::from_ref(place),
            Self::Renamed(places) => places,
        }
    }
}

/// The owed routes that the config has under no name, as far as its routes alone tell.
pub fn lacking_routes<'p>(routes: &[Route], progress: &'p Progress) -> Vec<&'p str> {
    let named = |name: &str| routes.iter().position(|route| route.name == name);
    let (_, owed) = recognize(routes, &named, progress, &[]);
    progress.owed_names().zip(owed).filter(|(_, today)| today.places().is_empty()).map(|(name, _)| name).collect()
}

/// For each served route, and for each owed one. `reached` are the routes that take the event now.
pub(super) fn recognize(
    routes: &[Route],
    named: &dyn Fn(&str) -> Option<usize>,
    progress: &Progress,
    reached: &[usize],
) -> (Vec<CurrentRoutes>, Vec<CurrentRoutes>) {
    let writes_as = |place: usize, known: &KnownRoute| known.topic.as_ref() == Some(&routes[place].topic);
    let all = || progress.served.iter().chain(&progress.owed);
    let by_name = |known: &KnownRoute| {
        let place = named(&known.name)?;
        let has_left = |other: &KnownRoute| named(&other.name).is_none_or(|own| !writes_as(own, other));
        // As when two routes swap names: the consumers of each are at its topic.
        let is_anothers_now = !writes_as(place, known)
            && all().any(|other| writes_as(place, other) && has_left(other))
            && (0..routes.len()).any(|other| writes_as(other, known));
        (!is_anothers_now).then_some(place)
    };
    let mut taken: HashSet<usize> = all().filter_map(by_name).collect();
    let find = |known: &KnownRoute, taken: &HashSet<usize>| {
        if let Some(place) = by_name(known) {
            return CurrentRoutes::Named(place);
        }
        // Routes of other concepts often share a topic, and are no renamed route.
        let is_free = |place: &usize| writes_as(*place, known) && !taken.contains(place);
        let takes_the_same = |place: &usize| known.takes.as_ref().is_some_and(|concept| routes[*place].names(concept));
        let alike: Vec<_> = (0..routes.len()).filter(is_free).filter(takes_the_same).collect();
        CurrentRoutes::Renamed(if alike.is_empty() { reached.iter().copied().filter(is_free).collect() } else { alike })
    };
    // A route that could be either counts as served, which leaves the entry held and repeats nothing.
    let served: Vec<_> = progress.served.iter().map(|known| find(known, &taken)).collect();
    taken.extend(served.iter().flat_map(CurrentRoutes::places));
    (served, progress.owed.iter().map(|known| find(known, &taken)).collect())
}
