//! The steps from a held entry to its delivery.
//!
//! People paste the commands into a shell. So a producer's text stands in one only if no shell reads anything into it,
//! and what is left to fill in has angle brackets, with which a shell runs nothing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{filter::topic_of, sample::Verdict};
use crate::{
    config::{AuthorityConfig, Config, Location, Release},
    holding::{HoldingTopic, LeftAlone, Summary},
    ids::{Outcome, Reason},
    record::Origin,
};

#[derive(Serialize, JsonSchema)]
pub struct Mending {
    /// What would mend it, if that is what usually mends its reason.
    remedy: Option<&'static str>,
    /// To be taken in order, in the config's folder.
    steps: Vec<Step>,
    /// The commands of those steps.
    commands: Vec<String>,
    /// What to put for each `<WORD>` in them.
    placeholders: BTreeMap<&'static str, String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "MendingStep")]
struct Step {
    text: &'static str,
    command: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Cause,
    Entry,
}

pub struct Case<'a> {
    pub config: &'a Config,
    pub shelf: HoldingTopic,
    pub entry: &'a Summary,
    pub now: Option<&'a Verdict>,
    pub left_alone: Option<&'a LeftAlone>,
    /// Whether it is a follower whose first event has left.
    pub is_draining: bool,
    pub scope: Scope,
}

impl Case<'_> {
    pub fn mending(&self) -> Mending {
        let (reason, detail) = match self.now {
            Some(now) => (now.reason, &now.detail),
            None => (self.entry.reason.parse().ok(), &self.entry.detail),
        };
        // A detail is a cause and a remedy in one text, so only the text shows which remedy it has.
        let remedy = reason.map(Reason::remedy).filter(|usual| detail.ends_with(usual));
        let is_mended = self.now.is_some_and(|now| matches!(now.outcome, Outcome::Routed | Outcome::Ignored))
            || self.is_draining && reason == Some(Reason::EarlierEventHeld);
        let is_conflict = reason == Some(Reason::DuplicateConflict);
        let mut steps = match self.left_alone {
            _ if is_conflict => self.steps_for_conflict(),
            Some(why) => vec![by_hand(restoring(why))],
            None if is_mended => Vec::new(),
            None => self.steps_for(reason, remedy.is_some()),
        };
        steps.extend((!is_conflict).then(|| self.last_step()));
        let commands: Vec<_> = steps.iter().filter_map(|step| step.command.clone()).collect();
        let is_used = |(name, _): &(&str, String)| commands.iter().any(|command| command.contains(name));
        let placeholders = self.placeholders().into_iter().filter(is_used).collect();
        Mending { remedy: remedy.filter(|_| !is_mended && self.left_alone.is_none()), steps, commands, placeholders }
    }

    fn steps_for(&self, reason: Option<Reason>, is_usual: bool) -> Vec<Step> {
        use Reason::*;
        let preview = self.step("See what signing would change.", "preview <CATALOG>");
        let sign = self.step("Sign the catalog.", "sign <CATALOG> --key <KEY> --out <SNAPSHOT>");
        let revoke =
            |text, more: &str| self.step(text, &format!("revoke <SNAPSHOT>{more} --key <KEY> --out <REVOCATIONS>"));
        let reinstate = |text| revoke(text, " --reinstate <ID>");
        match reason {
            Some(MappingRevoked) if self.entry.trigger.is_some() => vec![reinstate(
                "If the revocation was a mistake, take it back. Else no redrive delivers these: sign a corrected mapping, \
                 and send the events again with `semroute replay`.",
            )],
            _ if self.entry.trigger.is_some() => vec![by_hand("Mend the trigger's target, or the trigger.")],
            Some(MappingRevoked | ConceptRevoked) => {
                vec![reinstate("If the revocation was a mistake, take it back. Else sign a correction.")]
            }
            Some(ChangePending) => vec![
                by_hand("Compare the meanings under Trust. If the change is right, wait for the end of its probation."),
                self.step(
                    "If it is a mistake, take it out of the catalog and sign that.",
                    "sign <CATALOG> --key <KEY> --out <SNAPSHOT>",
                ),
            ],
            Some(EarlierEventHeld) => vec![
                self.step(
                    "Find the first event of each key.",
                    &format!(
                        "quarantine list --reason={}{}{}",
                        plain(&self.entry.reason, "<REASON>"),
                        self.type_option(),
                        self.topic_option()
                    ),
                ),
                by_hand(
                    "Mend what holds that event, by the steps of its own cause. If no route is to get it, \
                     `semroute quarantine discard` it.",
                ),
            ],
            _ if !is_usual => vec![by_hand("Mend what the cause names.")],
            Some(DeliveryRefused) => {
                vec![by_hand("Change the topic's settings, or the route, so that the record fits.")]
            }
            Some(MappingMissing) if self.shelf == HoldingTopic::Quarantine => {
                let (which, name) = (self.type_option(), plain(self.entry.entry.get(..8).unwrap_or_default(), "new"));
                vec![
                    self.step(
                        "Draft a mapping.",
                        &format!("discover --held{which} --out <CATALOG>/drafts-{name}.yaml"),
                    ),
                    by_hand(
                        "In that file, check `concept` and `bind`, and fill in `relation`: `exactMatch` if every such \
                         event is an occurrence of the concept, else `closeMatch`.",
                    ),
                    preview,
                    sign,
                ]
            }
            Some(RegistryStale) if self.config.authorities.iter().any(|one| one.heartbeat.is_some()) => {
                vec![self.step("See which file or heartbeat is stale, and how to mend that.", "status")]
            }
            Some(RegistryStale) if self.config.authorities.iter().all(|one| one.revocations.is_none()) => vec![sign],
            Some(RegistryStale) => vec![sign, revoke("Renew the revocation list.", "")],
            Some(RouteMissing | FilterFieldMissing | MappingUntrusted | MappingAmbiguous) => vec![
                by_hand("Make the change in a copy of the config."),
                self.step("See what it would change.", "preview <NEW_CONFIG>"),
                by_hand("Put the copy in the config's place. Routers reload it, but `unrouted` needs a restart."),
            ],
            Some(SchemaIncompatible) => vec![
                self.step("See which schemas the registry refuses, and why.", "schemas register --dry-run"),
                by_hand("Sign a concept that it takes, give the route another subject, or change the subject's rule."),
            ],
            Some(SchemaRegistryUnavailable | SchemaUnknown | SchemaMismatch | EventMalformed | EventTooLarge)
            | None => {
                vec![by_hand("Mend what the cause names.")]
            }
            Some(SchemaViolation) => {
                vec![by_hand("If the schema is what is wrong, mend it in the catalog."), preview, sign]
            }
            Some(_) => vec![by_hand("Make the change in the catalog."), preview, sign],
        }
    }

    /// Each conflict takes a person's decision, so these name the sample alone.
    fn steps_for_conflict(&self) -> Vec<Step> {
        let (id, mut steps) = (plain(self.entry.entry.get(..16).unwrap_or_default(), "<ENTRY>"), Vec::new());
        steps.extend(conflicts_with(self.entry).map(|origin| {
            let arguments = format!("explain --at={} --json", plain(origin, "<ORIGIN>"));
            self.step(
                "Compare the first entry with the earlier event, which is in `outputs` if a route takes it.",
                &arguments,
            )
        }));
        steps.extend([
            self.step("If that entry is an event of its own, route it after all.", &format!("quarantine release {id}")),
            self.step("Or, if it is a resend, discard it.", &format!("quarantine discard {id}")),
            by_hand("If resends always differ so, list what differs under the input's `dedupe.ignoring`."),
        ]);
        steps
    }

    fn last_step(&self) -> Step {
        let Summary { entry, reason, .. } = self.entry;
        let topic = self.topic_option();
        let owed = match &self.entry.trigger {
            Some(name) => format!(" --trigger={}", plain(name, "<TRIGGER>")),
            None if self.config.triggers.is_empty() => String::new(),
            None => " --no-trigger".to_owned(),
        };
        match (self.shelf, self.scope) {
            (HoldingTopic::DeadLetter, Scope::Entry) => {
                let id = plain(entry.get(..16).unwrap_or_default(), "<ENTRY>");
                self.step("Send this dead letter on.", &format!("dead-letter redrive {id}{owed}"))
            }
            (HoldingTopic::DeadLetter, Scope::Cause) => self.step(
                "Send these dead letters on.",
                &format!(
                    "dead-letter redrive --reason={}{}{topic}{owed}",
                    plain(reason, "<REASON>"),
                    self.type_option()
                ),
            ),
            _ if reason == Reason::EarlierEventHeld.code() => {
                by_hand("The router lets followers go on by itself, in their order.")
            }
            _ if self.config.quarantine.release == Release::Manual => self.step(
                "Release them, since the config says `release: manual`.",
                &format!("quarantine release{}{topic}", self.type_option()),
            ),
            _ => by_hand("The router then releases them by itself."),
        }
    }

    fn step(&self, text: &'static str, arguments: &str) -> Step {
        let config = match self.config.path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "semroute.yaml" => String::new(),
            name => format!(" --config={}", plain(name, "<CONFIG>")),
        };
        Step { text, command: Some(format!("semroute {arguments}{config}")) }
    }

    fn topic_option(&self) -> String {
        format!(" --topic={}", plain(topic_of(self.entry), "<TOPIC>"))
    }

    fn type_option(&self) -> String {
        self.entry.event_type.as_deref().map(|name| format!(" --type={}", plain(name, "<TYPE>"))).unwrap_or_default()
    }

    fn placeholders(&self) -> Vec<(&'static str, String)> {
        let published = |what: &str, place: fn(&AuthorityConfig) -> Option<&Location>| {
            let each = self.config.authorities.iter().filter_map(|one| Some(format!("{} for {}", place(one)?, one.id)));
            format!("{what}, which this router reads from {}", each.take(5).collect::<Vec<_>>().join(", or "))
        };
        let fixed = [
            ("<CATALOG>", "the catalog's folder"),
            ("<KEY>", "a private key of the authority"),
            ("<ID>", "the revoked entry, as the list has it"),
            ("<NEW_CONFIG>", "the edited copy of the config"),
            ("<CONFIG>", "the config's file"),
            ("<TYPE>", "the event's type, quoted for your shell"),
            ("<TOPIC>", "the topic that it came from"),
            ("<TRIGGER>", "the trigger's name"),
            ("<ENTRY>", "the entry's id"),
            ("<ORIGIN>", "the earlier record's origin"),
            ("<REASON>", "the entry's reason"),
        ];
        let files = [
            ("<SNAPSHOT>", published("the snapshot", |one| Some(&one.snapshot))),
            ("<REVOCATIONS>", published("the revocation list", |one| one.revocations.as_ref())),
        ];
        fixed.map(|(name, meaning)| (name, meaning.to_owned())).into_iter().chain(files).collect()
    }
}

/// The origin of the record whose identity a `duplicate_conflict` has. Only its detail records that.
pub fn conflicts_with(entry: &Summary) -> Option<&str> {
    let mut words = entry.detail.split([' ', ',']).filter(|_| entry.reason == Reason::DuplicateConflict.code());
    words.find(|word| word.parse::<Origin<'_>>().is_ok())
}

fn by_hand(text: &'static str) -> Step {
    Step { text, command: None }
}

fn restoring(why: &LeftAlone) -> &'static str {
    match why {
        LeftAlone::AwaitsApproval => Reason::DuplicateConflict.remedy(),
        LeftAlone::OwedToTrigger(_) => "Add a trigger with that name to the config again.",
        LeftAlone::OwedToUnknownRoute(_) => "Add a route with that name or topic to the config again.",
        LeftAlone::Behind { .. } => "Publish that file, or a newer one, where this instance reads it.",
        LeftAlone::Damaged(_) => "The entry is damaged. Send its event again with `semroute replay`.",
    }
}

/// The text, if every shell takes it as one plain word.
fn plain<'t>(text: &'t str, placeholder: &'t str) -> &'t str {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:".contains(&byte);
    if (1..=250).contains(&text.len()) && text.bytes().all(is_plain) { text } else { placeholder }
}
