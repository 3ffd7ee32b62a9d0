//! What one input record calls for: which of its copies are retracted, and which routes get a correction.

use std::{cell::LazyCell, collections::BTreeMap};

use foldhash::HashMap;

use super::{
    Request,
    calls::Calls,
    copy::SentCopy,
    originals::Case,
    report::{Item, Kind},
    retraction::Retraction,
    survey::{Fact, Undelivered},
    verdict::{Cause, Judge, Verdict, hold_of},
};
use crate::{
    decision::{Decision, Decisions},
    holding::{ErasedOrigins, Redecider},
    past::repaired::{Mark, RouteGeneration},
    policy::Policy,
    record::{OwnedRecord, Record},
    topics::Topics,
};

#[derive(Default)]
pub struct Plan<'c> {
    /// Today's, if any event was in question and the input still has the record.
    pub decisions: Option<Decisions<'c>>,
    pub items: Vec<Item>,
    pub retractions: Vec<OwnedRecord>,
    pub corrections: Vec<Correction>,
    pub marks: Vec<OwnedRecord>,
    /// The copies that no repair has taken back.
    pub standing: Vec<&'c SentCopy>,
    /// How many events something is written for.
    pub events: usize,
}

pub struct Correction {
    /// Its place among `Plan::decisions`.
    pub decision: usize,
    pub generation: u32,
    pub routes: Vec<usize>,
}

/// The facts of one event.
#[derive(Default)]
struct History<'c> {
    retracted: Vec<&'c SentCopy>,
    standing: Vec<&'c SentCopy>,
    mark: Option<&'c Mark>,
    is_held: bool,
    is_dropped: bool,
}

impl History<'_> {
    fn is_in_question(&self) -> bool {
        self.is_dropped || self.standing.iter().any(|copy| copy.is_suspect)
    }
}

fn histories_of(case: &Case) -> BTreeMap<Option<u32>, History<'_>> {
    let mut histories = BTreeMap::<_, History<'_>>::new();
    for fact in &case.facts {
        match fact {
            Fact::Copy(copy) => histories.entry(copy.element).or_default().standing.push(copy),
            Fact::Marked(element, mark) => histories.entry(*element).or_default().mark = Some(mark),
            Fact::Held(element) => histories.entry(*element).or_default().is_held = true,
            Fact::Undelivered(_) => {}
        }
    }
    case.dropped.iter().for_each(|element| histories.entry(*element).or_default().is_dropped = true);
    let is_wholly_held = histories.get(&None).is_some_and(|whole| whole.is_held);
    for history in histories.values_mut() {
        let mark = history.mark;
        let is_retracted = |copy: &mut &SentCopy| mark.is_some_and(|mark| mark.retracted.contains(&copy.position()));
        history.retracted = history.standing.extract_if(.., is_retracted).collect();
        history.is_held |= is_wholly_held;
        // Corrections with no mark are those of a repair that was killed, which may not have reached every route.
        history.is_dropped &= !history.is_held
            && history.standing.iter().all(|copy| copy.is_correction)
            && !mark.is_some_and(|mark| mark.corrected && mark.timestamp == case.original.timestamp);
    }
    histories
}

pub struct Planner<'a> {
    pub topics: &'a Topics,
    pub request: &'a Request,
    pub policy: &'a Policy,
    pub redecider: &'a Redecider,
    pub calls: &'a Calls<'a>,
    pub erased: &'a ErasedOrigins,
}

/// One event of a case, with today's decision for it and that decision's place.
struct Judged<'e, 'c> {
    record: Record<'c>,
    history: History<'c>,
    today: Option<(usize, &'e Decision<'c>)>,
    /// One for each of `history.standing`.
    verdicts: Vec<Verdict>,
}

type ByOrigin<'c> = HashMap<&'c str, Vec<&'c Undelivered>>;

fn by_element(decisions: &[Decision<'_>]) -> HashMap<Option<u32>, usize> {
    decisions.iter().map(|decision| decision.record().element).zip(0..).collect()
}

impl<'a> Planner<'a> {
    pub fn plan<'c>(&self, case: &'c Case) -> Plan<'c>
    where
        'a: 'c,
    {
        let (histories, original, mut plan) = (histories_of(case), case.original.view(), Plan::default());
        let decide = |unfiltered| self.redecider.decide_for_repair(self.policy, &original, unfiltered);
        let decisions = (!case.has_expired && histories.values().any(History::is_in_question)).then(|| decide(false));
        let all = decisions.as_deref().unwrap_or_default();
        let (places, judge) = (by_element(all), Judge { policy: self.policy, schemas: self.redecider });
        let unfiltered = LazyCell::new(|| decide(true));
        let mut undelivered = ByOrigin::default();
        for fact in &case.facts {
            if let Fact::Undelivered(one) = fact {
                undelivered.entry(&*one.origin).or_default().push(one);
            }
        }
        for (element, history) in histories {
            for copy in history.retracted.iter().filter(|copy| copy.is_suspect) {
                plan.items.push(self.item(Kind::AlreadyRetracted, copy));
                // A trigger that was behind may have dead-lettered it since.
                self.end_dead_letters(copy, &undelivered, &mut plan);
            }
            if !history.is_in_question() {
                plan.standing.extend(history.standing);
                continue;
            }
            // A record that is now held whole has no decision for its elements.
            let place = places.get(&element).or(places.get(&None).filter(|place| hold_of(&all[**place]).is_some()));
            let (record, today) = (Record { element, ..original }, place.map(|place| (*place, &all[*place])));
            let verdict = |copy: &&SentCopy| match today {
                _ if self.erased.has(&record) => Verdict::LeftAlone("erased"),
                Some((place, decision)) => judge.verdict(copy, decision, || unfiltered.get(place)),
                None => Verdict::Expired,
            };
            let verdicts = history.standing.iter().map(verdict).collect();
            self.plan_event(Judged { record, history, today, verdicts }, &undelivered, &mut plan);
        }
        Plan { decisions, ..plan }
    }

    fn item(&self, kind: Kind, copy: &SentCopy) -> Item {
        Item::new(kind, Some(copy.route_name(self.policy)), &copy.origin)
    }

    /// The cause for which a suspect is retracted, or else the item that says why it is not.
    fn sentence(&self, copy: &SentCopy, verdict: &Verdict) -> Result<Cause, Item> {
        let left_alone = |reason| Err(self.item(Kind::LeftAlone, copy).because(reason));
        match verdict {
            Verdict::Wrong(cause) => Ok(cause.clone()),
            Verdict::Doubtful(cause) if self.request.takes_doubtful => Ok(cause.clone()),
            Verdict::Expired if self.request.takes_expired => {
                let text = "Its original has expired, and the operator has declared its mapping wrong".into();
                Ok(Cause { code: "expired", text })
            }
            Verdict::Right => Err(self.item(Kind::Right, copy)),
            Verdict::Doubtful(_) => left_alone("doubtful"),
            Verdict::Expired => left_alone("expired"),
            Verdict::LeftAlone(reason) => left_alone(reason),
        }
    }

    fn plan_event<'c>(&self, event: Judged<'_, 'c>, undelivered: &ByOrigin<'c>, plan: &mut Plan<'c>) {
        let Judged { record, history, today, verdicts } = &event;
        let (mut wrong, mut right, mut void) = (Vec::new(), Vec::new(), history.retracted.clone());
        let mut is_owed = history.is_dropped && self.may_be_routed(&event, plan);
        for (&copy, verdict) in history.standing.iter().zip(verdicts) {
            match copy.is_suspect.then(|| self.sentence(copy, verdict)) {
                Some(Ok(cause)) => {
                    is_owed |= *verdict != Verdict::Expired;
                    wrong.push((copy, cause));
                    void.push(copy);
                    continue;
                }
                Some(Err(item)) => plan.items.push(item),
                None => {}
            }
            plan.standing.push(copy);
            match verdict {
                Verdict::Wrong(_) => void.push(copy),
                Verdict::Expired => {}
                _ => right.push(copy),
            }
        }
        if wrong.is_empty() && !is_owed {
            return;
        }

        let earliest = history.mark.map_or(0, |mark| mark.generation);
        let generation = void.iter().map(|copy| copy.generation.saturating_add(1)).fold(earliest, u32::max);
        let today = today.filter(|_| is_owed);
        let routes =
            today.map(|(_, decision)| lacking_routes(decision, (&right, &void), history.is_held)).unwrap_or_default();
        let is_corrected =
            !routes.is_empty() || right.iter().any(|copy| copy.is_correction && copy.generation == generation);
        let correction_id = today.filter(|_| is_corrected).and_then(|(_, decision)| decision.id_in(generation));

        let voided = void.iter().filter_map(|copy| Some((copy.route?, generation)));
        let had =
            right.iter().filter(|copy| copy.generation > 0).filter_map(|copy| Some((copy.route?, copy.generation)));
        let generations =
            self.generations(history.mark, voided.chain(had).chain(routes.iter().map(|route| (*route, generation))));

        let (state, mut retracted) =
            (self.topics.state(), history.mark.map(|mark| mark.retracted.clone()).unwrap_or_default());
        for (copy, cause) in wrong {
            plan.items.push(self.item(Kind::Retracted, copy).because(cause.code));
            let waiting = self.end_dead_letters(copy, undelivered, plan);
            plan.items.extend(self.calls.of_wrong(copy, copy.route_name(self.policy), &waiting));
            let mut outputs = today.iter().flat_map(|(_, decision)| &decision.outputs);
            let has_other_key =
                outputs.any(|one| Some(one.route_index) == copy.route && one.key.as_deref() != copy.key.as_deref());
            let retraction = Retraction { copy, cause: &cause, correction_id: correction_id.as_deref(), has_other_key };
            plan.retractions.push(retraction.record(self.topics, self.policy));
            retracted.push(copy.position());
        }
        if let Some((decision, _)) = today.filter(|_| !routes.is_empty()) {
            let origin = record.origin().in_generation(generation).text();
            for route in routes.iter().map(|place| &*self.policy.settings().routes[*place].name) {
                plan.items.push(Item::new(Kind::Corrected, Some(route), &origin));
                plan.items.extend(self.calls.of_correction(route, &origin));
            }
            plan.corrections.push(Correction { decision, generation, routes });
        }
        let mark = Mark {
            format: 1,
            timestamp: record.timestamp,
            generation,
            corrected: is_corrected,
            retracted,
            routes: generations,
        };
        plan.marks.push(mark.record(&state, &record.origin()));
        plan.events += 1;
    }

    /// Those of the last mark, with `news` in their place. The last word on a route counts.
    fn generations(&self, mark: Option<&Mark>, news: impl Iterator<Item = (usize, u32)>) -> Vec<RouteGeneration> {
        let mut all = mark.map(|mark| mark.routes.clone()).unwrap_or_default();
        for (place, generation) in news.filter(|(_, generation)| *generation > 0) {
            let route = &self.policy.settings().routes[place];
            all.retain(|one| one.name != route.name);
            all.insert(0, RouteGeneration { name: route.name.clone(), topic: route.topic.clone(), generation });
        }
        all
    }

    /// Or a redrive would make the wrong call after its retraction. Gives their triggers.
    fn end_dead_letters<'c>(&self, copy: &SentCopy, undelivered: &ByOrigin<'c>, plan: &mut Plan<'_>) -> Vec<&'c str> {
        let of_origin = undelivered.get(&*copy.origin).into_iter().flatten();
        let end = |one: &&'c Undelivered| {
            let (key, value) = one.served_mark.clone();
            plan.marks.push(OwnedRecord { key, value, ..self.topics.state().record("", None) });
            plan.items.push(self.item(Kind::DeadLetterEnded, copy).of_trigger(&one.trigger));
            one.trigger.as_str()
        };
        of_origin.filter(|one| one.route == copy.route_then && one.snapshot == copy.snapshot).map(end).collect()
    }

    /// For an event that the `ignore` record has dropped. If not, the plan says why.
    fn may_be_routed(&self, event: &Judged<'_, '_>, plan: &mut Plan<'_>) -> bool {
        let finding = event.today.and_then(|(_, decision)| decision.finding.as_ref());
        let obstacle =
            if self.erased.has(&event.record) { Some("erased") } else { finding.map(|one| one.reason.code()) };
        plan.items
            .extend(obstacle.map(|why| Item::new(Kind::LeftAlone, None, &event.record.origin().text()).because(why)));
        obstacle.is_none()
    }
}

/// The routes that take the event today and hold no right copy. A void copy is a wrong or a retracted one.
fn lacking_routes(today: &Decision<'_>, (right, void): (&[&SentCopy], &[&SentCopy]), is_held: bool) -> Vec<usize> {
    let latest = |copies: &[&SentCopy], route| {
        copies.iter().filter(|one| one.route == Some(route)).map(|one| one.generation).max()
    };
    let lacks_one = |route: &usize| match latest(void, *route) {
        // A right copy in a void one's generation, as a replay sends, is a repeat to its consumers.
        Some(void) => latest(right, *route) <= Some(void),
        // Release serves every route that has not had the event.
        None => latest(right, *route).is_none() && !is_held,
    };
    today.outputs.iter().map(|output| output.route_index).filter(lacks_one).collect()
}
