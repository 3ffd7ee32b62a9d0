//! One text of a team's file, read and checked as far as that needs no other team's file.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    Bounds, Config, Problem, TriggerConfig, cross_checks,
    file::{File, parse_source, steps},
    problem::Problems,
    variables::Variables,
};
use crate::{
    catalog::{Diagnostic, Fault, Node, Source},
    policy::{Route, Team},
};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Outline {
    routes: Vec<IgnoredAny>,
    triggers: Vec<IgnoredAny>,
}

/// Routes and triggers each have their own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum List {
    Routes,
    Triggers,
}

impl List {
    pub fn key(self) -> &'static str {
        if self == Self::Routes { "routes" } else { "triggers" }
    }

    pub fn noun(self) -> &'static str {
        self.key().trim_end_matches('s')
    }
}

/// A route or a trigger, by its place in its file.
pub(super) type Item = (List, usize);

/// It has only the routes and triggers in which no fault has been found.
#[derive(Clone, Default)]
pub(super) struct Version {
    file: Option<Arc<File>>,
    pub routes: BTreeMap<usize, Route>,
    pub triggers: BTreeMap<usize, TriggerConfig>,
    pub faults: Vec<Diagnostic>,
    pub lacks_a_variable: bool,
    pub may_pass: bool,
}

impl Version {
    pub fn unreadable(fault: Diagnostic) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }

    /// `frame` is the config with no route or trigger.
    pub fn read(source: Source, bounds: &Bounds, frame: &Config) -> Self {
        let (source, mut root) = match parse_source(source) {
            Ok(parsed) => parsed,
            Err(fault) => return Self::unreadable(fault),
        };
        let mut faults = root.read::<Outline>().err().unwrap_or_default();
        let environment = |name: &str| std::env::var(name);
        let variables = Variables::of(&frame.path, &environment).within(bounds);
        let routes = read_list(&mut root, List::Routes, &variables, &mut faults);
        let lacks_a_variable = variables.lacks_one.get();
        let triggers = read_list(&mut root, List::Triggers, &variables, &mut faults);
        let faults = faults.into_iter().map(|fault| source.diagnose(fault)).collect();
        let file = Some(Arc::new(File { path: source.name().into(), source, root }));
        let mut version = Self { file, routes, triggers, faults, lacks_a_variable, may_pass: false };
        version.check(bounds, frame);
        version
    }

    fn check(&mut self, bounds: &Bounds, frame: &Config) {
        let (routes, triggers) = (self.routes.values().cloned().collect(), self.triggers.values().cloned().collect());
        let mut alone = Config { routes, triggers, ..frame.clone() };
        let mut all = cross_checks::check_routes_and_triggers(&mut alone);
        let (name, concepts) = (bounds.team.clone(), bounds.concepts.clone().unwrap_or_default());
        let team = Arc::new(Team { name, concepts, personal: bounds.personal });
        for (index, (route, slot)) in alone.routes.into_iter().zip(self.routes.values_mut()).enumerate() {
            bounds.check_route(&route, &mut Problems { at: format!("/routes/{index}"), all: &mut all });
            *slot = Route { team: Some(team.clone()), ..route };
        }
        for (index, (mut trigger, slot)) in alone.triggers.into_iter().zip(self.triggers.values_mut()).enumerate() {
            let problems = &mut Problems { at: format!("/triggers/{index}"), all: &mut all };
            bounds.check_trigger(&mut trigger, &frame.providers, problems);
            *slot = TriggerConfig { team: Some(bounds.team.clone()), ..trigger };
        }
        let items: Vec<_> = self.names().map(|(item, _)| item).collect();
        let first_trigger = self.routes.len();
        for Problem { at, message } in all {
            let steps = steps(&at);
            let [list, index, key @ ..] = &steps[..] else { continue };
            let first = match list.as_str() {
                "routes" => 0,
                "triggers" => first_trigger,
                // That is the main file's fault, and is told there.
                _ => continue,
            };
            let index: usize = index.parse().expect("a pointer into a list has an index");
            self.reject(items[first + index], &key.join("/"), message);
        }
    }

    pub fn names(&self) -> impl Iterator<Item = (Item, &str)> {
        let routes = self.routes.iter().map(|(place, route)| ((List::Routes, *place), &*route.name));
        routes.chain(self.triggers.iter().map(|(place, trigger)| ((List::Triggers, *place), &*trigger.name)))
    }

    /// What the text has and this version has not, each as "the route `x`".
    pub fn rejected(&self) -> Vec<String> {
        let kept: HashSet<_> = self.names().map(|((list, _), name)| (list, name)).collect();
        let written = self.file.iter().flat_map(|file| named(&file.root));
        let rejected = written.filter(|(list, name, _)| !kept.contains(&(*list, name)));
        rejected.map(|(list, name, _)| format!("the {} `{name}`", list.noun())).collect()
    }

    /// Leaves a route or trigger out, for a fault at `key` within it.
    pub fn reject(&mut self, (list, place): Item, key: &str, message: impl Into<String>) {
        match list {
            List::Routes => drop(self.routes.remove(&place)),
            List::Triggers => drop(self.triggers.remove(&place)),
        }
        let file = self.file.as_ref().expect("a version with routes or triggers has a file");
        let place = file.root.locate(&steps(&format!("/{}/{place}/{key}", list.key())));
        self.faults.push(file.source.diagnose(Fault::new(place, message)));
    }
}

/// The names as they are written, sound or not.
pub(super) fn named(root: &Node) -> impl Iterator<Item = (List, &str, &Node)> {
    [List::Routes, List::Triggers].into_iter().flat_map(move |list| {
        let names = root.get(list.key()).map(Node::items).unwrap_or_default().iter().filter_map(|one| one.get("name"));
        names.filter_map(move |name| Some((list, name.text()?, name)))
    })
}

/// Each entry by itself, so that a fault in one leaves the others.
fn read_list<T: DeserializeOwned>(
    root: &mut Node,
    list: List,
    variables: &Variables<'_>,
    all: &mut Vec<Fault>,
) -> BTreeMap<usize, T> {
    let mut values = BTreeMap::new();
    for (place, node) in root.get_mut(list.key()).map(Node::items_mut).unwrap_or_default().iter_mut().enumerate() {
        let mut faults = variables.expand(node);
        let told: Vec<_> = faults.iter().map(|fault| fault.place.start).collect();
        if list == List::Routes {
            faults.extend(node.get_mut("where").map(Node::prepare_conditions).unwrap_or_default());
        }
        match node.read() {
            Ok(value) if faults.is_empty() => drop(values.insert(place, value)),
            Ok(_) => {}
            Err(more) => faults.extend(more.into_iter().filter(|fault| !told.contains(&fault.place.start))),
        }
        all.extend(faults);
    }
    values
}
