//! Chooses what of each team's file is in force: its present text if that is wholly sound, and else what is still
//! sound of its last good text.
//!
//! Each text is first checked alone. Then conflicts between files are settled one at a time, each by refusing a text or
//! by leaving out a part of a last good one. Nothing is ever put back, so that ends.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    Bounds, Config, Include, LastGood, LastGoodFiles, Problem, TeamFile, TriggerConfig, TriggerOn,
    file::diagnose,
    problem::fits_a_name,
    team_files::Found,
    team_retractions::{Clash, Party, clashes},
    team_version::{Item, List, Version},
    trigger,
};
use crate::{
    catalog::{Diagnostic, Diagnostics, Source},
    policy::{Policy, Route, Settings},
};

/// What the config's files alone do not tell. By default nothing is held against a file.
pub trait Surroundings {
    /// These settings under the snapshots in force.
    fn policy(&self, _: Settings) -> Option<Policy> {
        None
    }

    /// Why this trigger could not start.
    fn trigger_fault(&self, _: &TriggerConfig, _: &Config) -> Option<String> {
        None
    }

    /// Why this topic cannot be written, which would hold up all routes.
    fn topic_fault(&self, _: &str) -> Option<String> {
        None
    }
}

impl Surroundings for () {}

struct Applicant<'a> {
    bounds: &'a Bounds,
    path: String,
    /// As messages name the file.
    shown: String,
    /// None if the file is deleted or unreadable.
    text: Option<&'a str>,
    last_good: Option<&'a LastGood>,
    present: Version,
    last: Version,
    /// The names in the last good text, which it keeps against newcomers.
    held: BTreeSet<(List, String)>,
}

impl Applicant<'_> {
    fn is_refused(&self) -> bool {
        !self.present.faults.is_empty()
    }

    fn chosen(&self) -> &Version {
        if self.is_refused() { &self.last } else { &self.present }
    }

    /// Whether an edit is about to be put in force. What a later snapshot or a broker does to a text that has been in
    /// force refuses nothing: its routes hold their events.
    fn is_edit(&self) -> bool {
        !self.is_refused() && self.text != self.last_good.map(|last| &*last.text)
    }

    /// All that may be a name in the present text, which need not parse.
    fn words(&self) -> HashSet<&str> {
        self.text.unwrap_or_default().split(|c| !fits_a_name(c)).collect()
    }

    fn holds(&self, list: List, name: &str) -> bool {
        self.held.contains(&(list, name.to_owned()))
    }
}

/// A fault of an applicant's chosen version.
struct Conflict {
    applicant: usize,
    /// With the key within it. None for the present text as a whole.
    item: Option<(Item, &'static str)>,
    message: String,
}

struct Admission<'a> {
    /// With only the routes and triggers that have no bounds.
    config: &'a Config,
    applicants: Vec<Applicant<'a>>,
    policy: Option<Policy>,
    /// The faults of the files without bounds.
    problems: Vec<Problem>,
}

impl Config {
    /// Judges the teams' files anew. The error has what that shows to be wrong with the files without bounds, and
    /// leaves a config that can be used all the same.
    pub fn admit_teams(&mut self, last_good: &LastGoodFiles, around: &dyn Surroundings) -> Result<(), Diagnostics> {
        self.routes.retain(|route| route.team.is_none());
        self.triggers.clone_from(&self.teams.unbounded_triggers);
        let applicants = applicants(self, last_good, around);
        let mut admission = Admission { config: self, applicants, policy: None, problems: Vec::new() };
        admission.refuse_leaks(around);
        admission.settle(around);
        admission.check_unbounded_triggers();
        admission.check_unbounded_retractions();
        let Admission { applicants, problems, .. } = admission;
        let chosen: Vec<_> = applicants.iter().map(|one| one.chosen().clone()).collect();
        self.teams.files = applicants.into_iter().filter_map(outcome).collect();
        for version in chosen {
            self.routes.extend(version.routes.into_values());
            self.triggers.extend(version.triggers.into_values());
        }
        let routes: HashSet<_> = self.routes.iter().map(|route| &route.name).collect();
        self.triggers.retain(|trigger| routes.contains(&trigger.route));
        self.note_read_retractions();
        let found: Vec<_> = problems.iter().map(|problem| self.diagnose(problem)).collect();
        if found.is_empty() { Ok(()) } else { Err(Diagnostics::sorted(found)) }
    }

    /// For a problem of the files without bounds, whose routes come first.
    fn diagnose(&self, problem: &Problem) -> Diagnostic {
        diagnose(&self.teams.unbounded_files, problem)
    }

    /// What `policy`, which is this config's, would leak by the routes that have no bounds.
    pub fn leaks(&self, policy: &Policy, is_judged: impl Fn(&Route) -> bool) -> Vec<Diagnostic> {
        let is_told = |route: &Route| route.team.is_none() && is_judged(route);
        let leaks = policy.leaks().into_iter().filter(|leak| is_told(&self.routes[leak.route]));
        let problems =
            leaks.map(|leak| Problem { at: format!("/routes/{}/{}", leak.route, leak.key), message: leak.message });
        problems.map(|problem| self.diagnose(&problem)).collect()
    }

    /// The triggers without bounds that are left out, since their routes are in refused files.
    pub fn idle_triggers(&self) -> impl Iterator<Item = &TriggerConfig> {
        let is_idle = |idle: &&TriggerConfig| self.triggers.iter().all(|trigger| trigger.name != idle.name);
        self.teams.unbounded_triggers.iter().filter(is_idle)
    }
}

/// The files on disk, and the deleted ones whose teams are still there.
fn applicants<'a>(config: &'a Config, last_good: &'a LastGoodFiles, around: &dyn Surroundings) -> Vec<Applicant<'a>> {
    let (disk, frame) = (&config.teams.on_disk, Config { routes: Vec::new(), triggers: Vec::new(), ..config.clone() });
    let read = |source: Result<Source, Diagnostic>, bounds| {
        let mut version = source.map_or_else(Version::unreadable, |source| Version::read(source, bounds, &frame));
        for (place, trigger) in version.triggers.clone() {
            if let Some(fault) = around.trigger_fault(&trigger, &frame) {
                version.reject((List::Triggers, place), "name", fault);
                version.may_pass = true;
            }
        }
        version
    };
    let applicant = |entry: usize, path: &str, found: Option<&'a Found>| {
        let (bounds, shown) = (config.include[entry].bounds()?, disk.folder.join(path).display().to_string());
        let (text, last_good) = (found.and_then(|one| one.source.as_ref().ok()).map(Source::text), last_good.get(path));
        let mut present = found.map(|found| read(found.source.clone(), bounds)).unwrap_or_default();
        present.may_pass |= found.is_some_and(|found| found.source.is_err());
        let last = match last_good {
            Some(last) if Some(&*last.text) == text => present.clone(),
            Some(last) => read(Source::new(&format!("the last good {shown}"), last.text.as_bytes()), bounds),
            None => Version::default(),
        };
        let held = last.names().map(|((list, _), name)| (list, name.to_owned())).collect();
        Some((entry, Applicant { bounds, path: path.to_owned(), shown, text, last_good, present, last, held }))
    };
    let found = disk.files.iter().chain(&disk.unlisted);
    let mut all: Vec<_> = found.filter_map(|found| applicant(found.entry, &found.path, Some(found))).collect();
    let paths: HashSet<_> = all.iter().map(|(_, one)| one.path.clone()).collect();
    for (path, last) in last_good.iter().filter(|(path, _)| !paths.contains(*path)) {
        let is_its_team = |entry: &Include| entry.bounds().is_some_and(|bounds| bounds.team == last.team);
        let deleted = |entry| applicant(entry, path, disk.unlisted.iter().find(|folder| folder.entry == entry));
        // A team that is renamed with its folder is known by a refused file, which mentions what it had.
        let renamed = || {
            let is_new = |one: &Applicant<'_>| last_good.values().all(|last| last.team != one.bounds.team);
            let mut heirs = all.iter().filter(|(_, one)| one.is_refused() && is_new(one));
            heirs.find_map(|(entry, heir)| {
                let words = heir.words();
                deleted(*entry).filter(|(_, old)| old.held.iter().any(|(_, name)| words.contains(name.as_str())))
            })
        };
        let found = config.include.iter().position(is_its_team).map_or_else(renamed, deleted);
        all.extend(found);
    }
    // The order of the routes is part of their digest, which is the same on all instances.
    all.sort_by_key(|(entry, _)| *entry);
    all.into_iter().map(|(_, applicant)| applicant).collect()
}

/// None for a file that is deleted.
fn outcome(applicant: Applicant<'_>) -> Option<TeamFile> {
    let is_refused = applicant.is_refused();
    let names = applicant.chosen().names().map(|(_, name)| name.to_owned()).collect();
    let Applicant { bounds, path, text, last_good, present, last, .. } = applicant;
    let in_force = if is_refused { last_good.map(|last| &*last.text) } else { Some(text?) };
    let last = if is_refused { last } else { Version::default() };
    Some(TeamFile {
        team: bounds.team.clone(),
        path,
        names,
        refusal: Diagnostics::sorted(present.faults).0,
        may_pass: present.may_pass || last.may_pass,
        last_good: in_force.map(|text| LastGood::new(&bounds.team, text)),
        dropped: last.rejected(),
        left_out: Diagnostics::sorted(last.faults).0,
        lacks_a_variable: last.lacks_a_variable,
    })
}

impl Admission<'_> {
    fn refuse_leaks(&mut self, around: &dyn Surroundings) {
        let edits = self.applicants.iter().enumerate().filter(|(_, one)| one.is_edit() && one.text.is_some());
        let edits: Vec<_> = edits.collect();
        if edits.is_empty() {
            return;
        }
        let (places, routes): (Vec<_>, _) = (edits.into_iter())
            .flat_map(|(index, one)| one.present.routes.iter().map(move |(at, route)| ((index, *at), route.clone())))
            .unzip();
        self.policy = around.policy(Settings { routes, ..self.config.settings() });
        for leak in self.policy.iter().flat_map(Policy::leaks) {
            let (applicant, place) = places[leak.route];
            self.applicants[applicant].present.reject((List::Routes, place), leak.key, leak.message);
        }
    }

    fn settle(&mut self, around: &dyn Surroundings) {
        let mut writable = HashSet::new();
        loop {
            // The surest conflicts come first, so that no file is refused for the sake of one that is then refused too.
            let rules = [
                Self::taken_names,
                Self::unserved_triggers,
                Self::unfinished_moves,
                Self::contested_names,
                Self::clashing_retractions,
            ];
            let conflicts = rules.iter().map(|rule| rule(self)).find(|found| !found.is_empty());
            let may_pass = conflicts.is_none();
            let conflicts = conflicts.unwrap_or_else(|| self.unwritable_topics(around, &mut writable));
            let Some(first) = conflicts.first().map(|conflict| conflict.applicant) else { break };
            let applicant = &mut self.applicants[first];
            let version = if applicant.is_refused() { &mut applicant.last } else { &mut applicant.present };
            version.may_pass |= may_pass;
            let mut newcomers = Vec::new();
            for Conflict { item, message, .. } in conflicts.into_iter().filter(|one| one.applicant == first) {
                let Some((item, key)) = item else {
                    version.faults.push(Diagnostic::error(&applicant.shown, message));
                    continue;
                };
                let name = version.names().find(|(other, _)| *other == item).map(|(_, name)| (item.0, name.to_owned()));
                newcomers.extend(name.filter(|name| applicant.held.contains(name)));
                version.reject(item, key, message);
            }
            for (list, name) in newcomers {
                let Some(place) = unbounded_names(self.config).get(&(list, &*name)).copied() else { continue };
                let message =
                    format!("{} has a {} named `{name}` already: rename this one", applicant.shown, list.noun());
                self.problems.push(Problem { at: format!("/{}/{place}/name", list.key()), message });
            }
        }
    }

    /// Names that a file without bounds has, or that another team's file has had first.
    fn taken_names(&self) -> Vec<Conflict> {
        self.name_clashes(false)
    }

    /// Names to which two files have the same claim. The first file in the order of `include` gets each.
    fn contested_names(&self) -> Vec<Conflict> {
        self.name_clashes(true)
    }

    fn name_clashes(&self, among_equals: bool) -> Vec<Conflict> {
        let teams_hold: HashSet<_> = (self.applicants.iter())
            .flat_map(|one| one.held.iter().map(|(list, name)| (&*one.bounds.team, *list, name.as_str())))
            .collect();
        let mut claims = BTreeMap::<_, Vec<_>>::new();
        for (index, one) in self.applicants.iter().enumerate() {
            for (item @ (list, _), name) in one.chosen().names() {
                // A file that is renamed keeps its names through its team.
                let weakness = (!one.holds(list, name), !teams_hold.contains(&(&*one.bounds.team, list, name)));
                claims.entry((list, name)).or_default().push((weakness, index, item));
            }
        }
        let (unbounded, mut conflicts) = (unbounded_names(self.config), Vec::new());
        for ((list, name), mut claims) in claims {
            claims.sort();
            let (least, first, _) = claims[0];
            let is_unbounded = unbounded.contains_key(&(list, name));
            let holder = if is_unbounded { "a file without bounds" } else { &self.applicants[first].path };
            let loses = |(weakness, index, _): &(_, usize, _)| {
                is_unbounded || *weakness > least || among_equals && *index != first
            };
            conflicts.extend(claims.into_iter().filter(loses).map(|(_, applicant, item)| Conflict {
                applicant,
                item: Some((item, "name")),
                message: format!("{holder} has a {} named `{name}` already: rename this one", list.noun()),
            }));
        }
        conflicts.sort_by_key(|conflict| conflict.applicant);
        conflicts
    }

    /// Triggers whose route is not there, or does not suit them. An edit that does that to a trigger of another file
    /// is refused, so that the trigger goes on.
    fn unserved_triggers(&self) -> Vec<Conflict> {
        let (routes, mut conflicts) = (self.team_routes(), Vec::new());
        for (index, one) in self.applicants.iter().enumerate() {
            let team = &*one.bounds.team;
            for (place, trigger) in &one.chosen().triggers {
                let item = (List::Triggers, *place);
                let own_routes = || routes.iter().filter(|(owner, _)| *owner == team).map(|(_, route)| *route);
                let Some(fault) = trigger::route_fault(trigger, own_routes()) else {
                    let route = own_routes().find(|route| route.name == trigger.route);
                    let judge = self.policy.as_ref().zip(route).filter(|_| one.is_edit());
                    // A retraction has nothing of the payload.
                    let judge = judge.filter(|_| trigger.on == TriggerOn::Event);
                    let faults = trigger.bindings().flat_map(|(key, binding)| {
                        let each = binding.fields().into_iter();
                        each.filter_map(move |field| Some((key, judge?.0.read_fault(judge?.1, &field)?)))
                    });
                    conflicts.extend(faults.map(|(key, fault)| Conflict {
                        applicant: index,
                        item: Some((item, key)),
                        message: format!("this reads {fault}, and the team `{team}` may not keep personal data"),
                    }));
                    continue;
                };
                let is_established = one.last.triggers.values().any(|last| last == trigger);
                let culprit =
                    self.edit_that_strands(trigger, |other| other.bounds.team == team && other.path != one.path);
                conflicts.push(culprit.filter(|_| is_established).unwrap_or_else(|| Conflict {
                    applicant: index,
                    item: Some((item, "route")),
                    message: format!("{fault} (a trigger of the team `{team}` reads only that team's routes)"),
                }));
            }
        }
        let all_routes = || self.config.routes.iter().chain(routes.iter().map(|(_, route)| *route));
        let stranded = self.config.triggers.iter().filter(|one| trigger::route_fault(one, all_routes()).is_some());
        conflicts.extend(stranded.filter_map(|trigger| self.edit_that_strands(trigger, |_| true)));
        conflicts
    }

    /// Each with its team.
    fn team_routes(&self) -> Vec<(&str, &Route)> {
        let all = self.applicants.iter();
        all.flat_map(|one| one.chosen().routes.values().map(|route| (&*one.bounds.team, route))).collect()
    }

    fn edit_that_strands(
        &self,
        trigger: &TriggerConfig,
        is_suspect: impl Fn(&Applicant<'_>) -> bool,
    ) -> Option<Conflict> {
        let served = |one: &Applicant<'_>| trigger::route_fault(trigger, one.last.routes.values()).is_none();
        let applicant = self.applicants.iter().position(|one| one.is_edit() && is_suspect(one) && served(one))?;
        let TriggerConfig { name, route, .. } = trigger;
        let message =
            format!("the trigger `{name}` of another file needs the route `{route}` as it was: change that first");
        Some(Conflict { applicant, item: None, message })
    }

    /// Edits that take away a name which a refused file of the same team mentions. A route that is moved to another
    /// file, or whose file is renamed, thus outlasts a typo there.
    fn unfinished_moves(&self) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        for refused in self.applicants.iter().filter(|one| one.is_refused()) {
            let words = refused.words();
            let team = || self.applicants.iter().enumerate().filter(|(_, one)| one.bounds.team == refused.bounds.team);
            let kept: HashSet<_> =
                team().flat_map(|(_, one)| one.chosen().names()).map(|((list, _), name)| (list, name)).collect();
            for (applicant, one) in team().filter(|(_, one)| one.is_edit()) {
                let mut gone = one.held.iter().filter(|(list, name)| !kept.contains(&(*list, name)));
                if let Some((list, name)) = gone.find(|(_, name)| words.contains(name.as_str())) {
                    let (noun, other) = (list.noun(), &refused.path);
                    let message =
                        format!("the {noun} `{name}` may have moved to {other}, which is refused: mend that file");
                    conflicts.push(Conflict { applicant, item: None, message });
                }
            }
        }
        conflicts
    }

    /// Each fault of a retractions topic, with the part that has to give way: an edit before what has been in force,
    /// and then a file without bounds.
    fn retractions_faults(&self) -> Vec<(Party, String)> {
        let is_new = |party: &&Party| {
            let applicant = party.version.map(|index| &self.applicants[index]);
            applicant.is_some_and(|one| one.is_edit() && party.is_new(&one.present, &one.last))
        };
        let blame = |Clash { parties, message }| {
            let unbounded = || parties.iter().find(|party| party.version.is_none());
            (*parties.iter().find(is_new).or_else(unbounded).unwrap_or(&parties[0]), message)
        };
        let versions: Vec<_> = self.applicants.iter().map(Applicant::chosen).collect();
        clashes(self.config, &versions).into_iter().map(blame).collect()
    }

    fn clashing_retractions(&self) -> Vec<Conflict> {
        let conflict = |(Party { version, item, key }, message)| {
            Some(Conflict { applicant: version?, item: Some((item, key)), message })
        };
        self.retractions_faults().into_iter().filter_map(conflict).collect()
    }

    /// Once all is settled, the faults that are left are those of the files without bounds.
    fn check_unbounded_retractions(&mut self) {
        for (Party { item: (list, place), key, .. }, message) in self.retractions_faults() {
            self.problems.push(Problem { at: format!("/{}/{place}/{key}", list.key()), message });
        }
    }

    /// Last, since asking for a topic may create it.
    fn unwritable_topics(&self, around: &dyn Surroundings, writable: &mut HashSet<String>) -> Vec<Conflict> {
        for (applicant, one) in self.applicants.iter().enumerate().filter(|(_, one)| one.is_edit()) {
            for (item, topic) in self.new_topics(one) {
                if writable.contains(&topic) {
                    continue;
                }
                if let Some(message) = around.topic_fault(&topic) {
                    return vec![Conflict { applicant, item: Some(item), message }];
                }
                writable.insert(topic);
            }
        }
        Vec::new()
    }

    /// The topics that an edit needs and its last good text did not, each with the key that asks for it.
    fn new_topics(&self, Applicant { present, last, .. }: &Applicant<'_>) -> Vec<((Item, &'static str), String)> {
        let read_by = |trigger: &TriggerConfig, version: &Version| {
            version.routes.values().find(|route| trigger.reads_retractions_of(route)).map(Route::retractions_topic)
        };
        let was_needed = |topic: &String| {
            let was_read = |old| self.applicants.iter().any(|any| read_by(old, &any.last).as_ref() == Some(topic));
            last.routes.values().any(|old| old.topic == *topic) || last.triggers.values().any(was_read)
        };
        let written = present.routes.iter().map(|(at, route)| (((List::Routes, *at), "topic"), route.topic.clone()));
        let read = present.triggers.iter().filter_map(|(at, trigger)| {
            Some((
                ((List::Triggers, *at), "on"),
                self.applicants.iter().find_map(|any| read_by(trigger, any.chosen()))?,
            ))
        });
        written.chain(read).filter(|(_, topic)| !was_needed(topic)).collect()
    }

    /// A trigger whose route may be in a refused file is left out, and refuses nothing.
    fn check_unbounded_triggers(&mut self) {
        let routes: Vec<_> =
            self.config.routes.iter().chain(self.team_routes().into_iter().map(|(_, one)| one)).collect();
        let may_have = |one: &Applicant<'_>, route: &str| {
            let was_there = one.last_good.is_some_and(|last| last.text.contains(route));
            one.is_refused() && (one.text.is_none() || was_there || one.words().contains(route))
        };
        let mut problems = Vec::new();
        for (index, trigger) in self.config.triggers.iter().enumerate() {
            let is_found = routes.iter().any(|route| route.name == trigger.route);
            if is_found || !self.applicants.iter().any(|one| may_have(one, &trigger.route)) {
                let fault = trigger::route_fault(trigger, routes.iter().copied());
                problems.extend(fault.map(|message| Problem { at: format!("/triggers/{index}/route"), message }));
            }
        }
        self.problems.extend(problems);
    }
}

/// The places of the routes and triggers that have no bounds.
fn unbounded_names(config: &Config) -> HashMap<(List, &str), usize> {
    let routes = config.routes.iter().map(|route| (List::Routes, &*route.name)).zip(0..);
    routes.chain(config.triggers.iter().map(|one| (List::Triggers, &*one.name)).zip(0..)).collect()
}
