//! Writing decisions: which outputs their topics will take, and in which order all goes out.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::{
    Occasion, Refusal, TopicIndex, Transport, Writer,
    entries::{bare_entry, cached_held_by, entry_of, is_held},
    output_topic::OutputTopic,
    spans::Begun,
};
use crate::{
    config::Side,
    decision::{Decision, Output},
    ids::{Outcome, Reason},
    kafka::{Error, Inherited, Kind, Outgoing, Placement, Result},
    policy::OutputTimestamp,
    record::{
        Header, Record, TIMESTAMP_HEADER,
        held::{Entry, Owes},
    },
    telemetry::{Throttle, routing::METRICS},
    topics::TimestampFit,
};

/// More than an entry's own headers take.
const ENTRY_OVERHEAD: usize = 8 << 10;

/// One output, and what is to become of it.
struct Planned<'a> {
    decision: usize,
    output: &'a Output<'a>,
    target: TopicIndex,
    timestamp: Timestamp,
    size: usize,
    /// Only the broker can say whether it takes this one.
    is_doubtful: bool,
    refused: Option<String>,
    /// All of its headers, in place of the output's, if it continues a trace.
    traced: Option<Vec<Header<'a>>>,
}

#[derive(Clone, Copy)]
enum Timestamp {
    Fresh,
    /// The input's, and how far that lies ahead of now.
    Original {
        millis: i64,
        ahead: i64,
    },
    /// The topic refuses the input's, which goes into a header.
    Replaced {
        millis: i64,
    },
}

type Plan<'a> = SmallVec<[Planned<'a>; 4]>;

impl<T: Transport> Writer<T> {
    /// As `write_decisions`, unless that would wait for the broker or risk a refusal: then it writes nothing.
    pub fn write_if_plain(
        &mut self,
        occasion: Occasion<'_>,
        decisions: &[Decision<'_>],
    ) -> Result<Option<Vec<Refusal>>> {
        let plan = self.plan_all(occasion, decisions)?;
        let mut bytes = plan.iter().map(|planned| planned.size).sum::<usize>();
        let mut is_plain =
            plan.iter().all(|planned| !planned.is_doubtful && !self.topic(planned.target).needs_probing());
        for (target, record) in self.entries_due(occasion, decisions, &plan) {
            let size = Outgoing::of(&record).size(&[]) + ENTRY_OVERHEAD;
            is_plain &= !self.topic(target).needs_probing() && !self.topic(target).is_over_limit(size);
            bytes += size;
        }
        if let Some(topic) = self.identities_due(decisions) {
            self.open_unless_probed(topic)?;
            is_plain &= !self.topic(topic).needs_probing();
        }
        if !is_plain || !self.machine.takes_at_once(bytes) {
            return Ok(None);
        }
        self.carry_out(occasion, decisions, plan).map(Some)
    }

    /// Writes nothing unless every topic that it needs is ready. It may wait for acknowledgements.
    pub fn write_decisions(&mut self, occasion: Occasion<'_>, decisions: &[Decision<'_>]) -> Result<Vec<Refusal>> {
        let plan = self.plan_all(occasion, decisions)?;
        for (target, _) in self.entries_due(occasion, decisions, &plan) {
            self.open(target)?;
        }
        plan.iter().try_for_each(|planned| self.open(planned.target))?;
        if let Some(topic) = self.identities_due(decisions).filter(|_| matches!(occasion, Occasion::Live { .. })) {
            self.try_identities(topic, &decisions[0].record())?;
        }
        self.carry_out(occasion, decisions, plan)
    }

    fn plan_all<'a>(&mut self, occasion: Occasion<'_>, decisions: &'a [Decision<'a>]) -> Result<Plan<'a>> {
        let mut plan = Plan::new();
        for (place, decision) in decisions.iter().enumerate() {
            for output in &decision.outputs {
                plan.push(self.plan(occasion, place, &decision.record(), output)?);
            }
        }
        for (target, _) in self.entries_due(occasion, decisions, &plan) {
            self.open_unless_probed(target)?;
        }
        Ok(plan)
    }

    /// The holding topic of each entry that is known to be needed, and the record to be held.
    fn entries_due<'d, 'a>(
        &self,
        occasion: Occasion<'_>,
        decisions: &'d [Decision<'a>],
        plan: &[Planned<'_>],
    ) -> SmallVec<[(TopicIndex, Record<'d>); 2]> {
        let held = decisions.iter().filter(|decision| is_held(decision) && occasion.in_force().is_some());
        let holding_topic = |outcome| if outcome == Outcome::Quarantined { self.quarantine } else { self.dead_letter };
        let refused = plan.iter().filter(|planned| planned.refused.is_some());
        (held.map(|decision| (holding_topic(decision.outcome), decision.record())))
            .chain(refused.map(|planned| (self.dead_letter, decisions[planned.decision].record())))
            .collect()
    }

    /// What is likeliest to fail goes first, so that trying again repeats as little as it can.
    fn carry_out<'a>(
        &mut self,
        occasion: Occasion<'_>,
        decisions: &'a [Decision<'a>],
        mut plan: Plan<'a>,
    ) -> Result<Vec<Refusal>> {
        let begun = self.spans.as_ref().map(|spans| spans.begin(occasion, decisions)).filter(|all| !all.is_empty());
        if let Some(begun) = &begun {
            self.continue_traces(begun, decisions, &mut plan);
        }
        let movable =
            occasion.movable_headers().filter(|_| matches!(decisions, [only] if only.record().element.is_none()));
        for decision in decisions.iter().filter(|decision| is_held(decision)) {
            let Some(in_force) = occasion.in_force() else { break };
            let (owner, held_by) = (self.owner.clone(), cached_held_by(&mut self.held_by_text, in_force));
            let entry = entry_of(owner.view(), decision, &held_by).expect("a held decision has a finding");
            let partition = decision.quarantine_partition().filter(|_| entry.held_by.is_some());
            self.send_entry(&entry, partition, movable.filter(|_| plan.is_empty()))?;
        }
        // All that goes to one topic goes in one round, and so keeps its order.
        let mut risky = SmallVec::<[TopicIndex; 4]>::new();
        for Planned { target, is_doubtful, .. } in &plan {
            if (*is_doubtful || self.topic(*target).needs_probing()) && !risky.contains(target) {
                risky.push(*target);
            }
        }
        for planned in plan.iter_mut().filter(|planned| planned.refused.is_none() && risky.contains(&planned.target)) {
            planned.refused = self.send_probed(&decisions[planned.decision].record(), planned)?;
        }
        if plan.iter().any(|planned| planned.refused.is_some()) {
            self.open(self.dead_letter)?;
        }
        let refusals = self.dead_letter_refused(decisions, &plan)?;
        for (place, planned) in plan.iter().enumerate() {
            if planned.refused.is_none() && !risky.contains(&planned.target) {
                let movable = movable.filter(|_| place + 1 == plan.len());
                self.send_output(&decisions[planned.decision].record(), planned, movable)?;
            }
        }
        if let Some((begun, spans)) = begun.zip(self.spans.as_mut()) {
            spans.keep(begun, decisions, &refusals, self.machine.ledger().latest());
        }
        Ok(refusals)
    }

    /// A copy that the header would take past its topic's limit stays as it is, so that tracing changes no outcome.
    #[cold]
    fn continue_traces<'a>(&self, begun: &[Begun], decisions: &'a [Decision<'a>], plan: &mut Plan<'a>) {
        for planned in plan {
            let Ok(place) = begun.binary_search_by_key(&planned.decision, |one| one.decision) else { continue };
            let decision = &decisions[planned.decision];
            let Some(headers) = begun[place].headers_of(decision, planned.output) else { continue };
            let size = Outgoing { headers: &headers, ..outgoing(&decision.record(), planned.output) }.size(&[]);
            if !self.topic(planned.target).is_over_limit(size) {
                (planned.size, planned.traced) = (size, Some(headers));
            }
        }
    }

    fn plan<'a>(
        &mut self,
        occasion: Occasion<'_>,
        decision: usize,
        input: &Record<'_>,
        output: &'a Output<'a>,
    ) -> Result<Planned<'a>> {
        assert!(output.foreseen.is_none(), "a copy that is written has its schema's id");
        let target = self.topic_of(output);
        self.open_unless_probed(target)?;
        let size = outgoing(input, output).size(if output.message.keeps_headers { input.headers } else { &[] });
        let original = input.timestamp.filter(|_| output.route.timestamp == OutputTimestamp::Original);
        let original = original.zip(occasion.read_at()).map(|(millis, now)| (millis, millis.saturating_sub(now)));
        let assess = |topic: &OutputTopic| {
            let fit = original.map_or(TimestampFit::Taken, |(_, ahead)| topic.timestamps.fit(ahead));
            (fit, topic.is_over_limit(size), output.key.is_none() && topic.info.is_compacted())
        };
        if assess(self.topic(target)) != (TimestampFit::Taken, false, false) {
            self.describe_again(target);
        }
        let (fit, is_large, lacks_key) = assess(self.topic(target));
        let timestamp = match original {
            None => Timestamp::Fresh,
            Some((millis, _)) if fit == TimestampFit::Refused => Timestamp::Replaced { millis },
            Some((millis, ahead)) => Timestamp::Original { millis, ahead },
        };
        let topic = &output.route.topic;
        let refused = lacks_key.then(|| format!("The record has no key, and the topic {topic} is compacted"));
        // The limit applies to the record as it is compressed.
        let is_doubtful = !lacks_key && (is_large || fit == TimestampFit::Doubtful);
        Ok(Planned { decision, output, target, timestamp, size, is_doubtful, refused, traced: None })
    }

    fn topic_of(&mut self, Output { route, route_index, .. }: &Output<'_>) -> TopicIndex {
        if self.route_topics.len() <= *route_index {
            self.route_topics.resize(route_index + 1, None);
        }
        let known = self.route_topics[*route_index].filter(|target| self.topic(*target).name == route.topic);
        let topic = known.unwrap_or_else(|| self.index_of(Side::Destination, &route.topic));
        *self.route_topics[*route_index].insert(topic)
    }

    /// One dead letter for each decision with refused outputs, which owes their routes.
    fn dead_letter_refused(&mut self, decisions: &[Decision<'_>], plan: &[Planned<'_>]) -> Result<Vec<Refusal>> {
        let mut refusals = Vec::new();
        for outputs in plan.chunk_by(|a, b| a.decision == b.decision) {
            let refused = || outputs.iter().filter_map(|planned| Some((planned.output, planned.refused.as_deref()?)));
            if refused().next().is_none() {
                continue;
            }
            let decision = outputs[0].decision;
            let finding =
                Reason::DeliveryRefused.because(refused().map(|(_, cause)| cause).collect::<Vec<_>>().join(". "));
            let owes = Owes::Routes(refused().map(|(output, _)| output.route.name.as_str()).collect());
            let is_refused = |route| refused().any(|(output, _)| output.route_index == route);
            let progress = Some(decisions[decision].progress_when_refused(is_refused));
            let owner = self.owner.clone();
            self.send_entry(
                &Entry { owes, progress, ..bare_entry(owner.view(), &decisions[decision], &finding) },
                None,
                None,
            )?;
            refusals.extend(refused().map(|(output, _)| Refusal {
                decision,
                route_index: output.route_index,
                finding: finding.clone(),
            }));
        }
        Ok(refusals)
    }

    /// Gives the cause if the broker refuses the output itself.
    fn send_probed(&mut self, input: &Record<'_>, planned: &mut Planned<'_>) -> Result<Option<String>> {
        let target = planned.target;
        if planned.is_doubtful {
            self.probe_next(target);
        }
        let mut sent = self.send_output(input, planned, None);
        if let Timestamp::Original { millis, ahead } = planned.timestamp {
            match &sent {
                Ok(()) => self.topic(target).timestamps.note_taken(ahead),
                Err(Error { kind: Kind::Timestamp, .. }) => {
                    planned.timestamp = Timestamp::Replaced { millis };
                    self.probe_next(target);
                    // If the present time is refused too, a clock is wrong, and there is nothing to learn.
                    sent = self.send_output(input, planned, None);
                    sent.iter().for_each(|()| self.topic(target).timestamps.note_refused(ahead));
                }
                Err(_) => {}
            }
        }
        let (size, topic) = (planned.size, &planned.output.route.topic);
        match (sent, self.topic(target).info.max_message_bytes) {
            (Ok(()), _) => Ok(None),
            (Err(Error { kind: Kind::TooLarge, .. }), Some(limit)) if size > limit => Ok(Some(format!(
                "The record is {size} bytes as routed, and too large even when compressed for the topic {topic}, which \
                 has max.message.bytes={limit}"
            ))),
            // `send_to` reports a refusal only when it is this record's own.
            (Err(error @ Error { kind: Kind::TooLarge | Kind::Refused, .. }), _) => {
                Ok(Some(format!("The broker refused the record ({error})")))
            }
            (Err(error), _) => Err(error),
        }
    }

    fn send_output(&mut self, input: &Record<'_>, planned: &Planned<'_>, movable: Option<Inherited<'_>>) -> Result<()> {
        let Planned { output, target, timestamp, size, .. } = *planned;
        let inherited = match output.message.keeps_headers && planned.traced.is_none() {
            true => movable.unwrap_or(Inherited::copied(input.headers)),
            false => Inherited::NONE,
        };
        let headers = planned.traced.as_deref().unwrap_or(&output.message.headers);
        let record = Outgoing { headers, ..outgoing(input, output) };
        match timestamp {
            Timestamp::Fresh => self.send_to(target, &record, inherited, size)?,
            Timestamp::Original { millis, ahead } => {
                self.send_to(target, &Outgoing { timestamp: Some(millis), ..record }, inherited, size)?;
                let info = &self.topic(target).info;
                if info.retention_ms < Some(-ahead) && !info.stamps_on_append {
                    info.expiry_ms().inspect(|expiry| report_past_retention(input, output, *expiry));
                }
            }
            Timestamp::Replaced { millis } => {
                let original = Header::text(TIMESTAMP_HEADER, millis.to_string());
                let headers: Vec<_> = record.headers.iter().map(Header::borrowed).chain([original]).collect();
                self.send_to(target, &Outgoing { headers: &headers, ..record }, inherited, size)?;
                report_replaced(input, output);
            }
        }
        Ok(())
    }
}

static THROTTLE: LazyLock<Throttle> = LazyLock::new(Throttle::default);

#[cold]
fn report_past_retention(input: &Record<'_>, Output { route, .. }: &Output<'_>, expiry_ms: i64) {
    METRICS.past_retention.with_label_values(&[&route.name]).inc();
    if let Some(left_out) = THROTTLE.admit(&route.name) {
        tracing::warn!(
            route = route.name,
            origin = input.origin().text(),
            left_out,
            "a copy is older than the retention.ms={expiry_ms} of {}, so the broker may delete it at once: raise that \
             retention, or give the route `timestamp: now`",
            route.topic
        );
    }
}

#[cold]
fn report_replaced(input: &Record<'_>, Output { route, .. }: &Output<'_>) {
    METRICS.timestamps_replaced.with_label_values(&[&route.name]).inc();
    if let Some(left_out) = THROTTLE.admit(&format!("{} replaced", route.name)) {
        tracing::warn!(
            route = route.name,
            origin = input.origin().text(),
            left_out,
            "{} refuses the record's timestamp, so the copy has the present time, and the original in {TIMESTAMP_HEADER}",
            route.topic
        );
    }
}

fn outgoing<'a>(input: &Record<'_>, output: &'a Output<'a>) -> Outgoing<'a> {
    let key = output.key.as_deref();
    Outgoing {
        topic: &output.route.topic,
        placement: Placement::of(key, input.partition),
        timestamp: None,
        key,
        value: output.message.value.as_deref(),
        headers: &output.message.headers,
    }
}
