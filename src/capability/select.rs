//! Choosing the one tool that meets a requirement, with a reason for each that does not.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Requirement, Signature, Tool,
    judge::{judge, staleness},
};
use crate::{
    catalog::Capability,
    ids::{Finding, Reason, excerpt},
    policy::{Policy, Risk},
    trust::Authority,
};

/// A requirement, and the circumstances of the call.
#[derive(Clone, Copy)]
pub struct Need<'a> {
    pub requires: &'a Requirement,
    /// The route's risk. With none, a tool of any risk will do.
    pub risk: Option<Risk>,
    pub now: Timestamp,
}

/// How a tool stands to a requirement, the nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Verdict")]
pub enum Suitability {
    Match,
    /// It would match, but the trust in its record has expired.
    Stale,
    /// It would match, but it has changed since it was signed, is no longer listed, or cannot be called.
    Void,
    /// Its action and object are right, but not its effects, risk or evidence.
    Insufficient,
    /// Its action or object is only close.
    Close,
    /// It does something else.
    Different,
    /// Nobody who is trusted says what it does.
    Unsigned,
}

impl Suitability {
    pub fn code(self) -> &'static str {
        match self {
            Self::Match => "match",
            Self::Stale => "stale",
            Self::Void => "void",
            Self::Insufficient => "insufficient",
            Self::Close => "close",
            Self::Different => "different",
            Self::Unsigned => "unsigned",
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Considered {
    pub provider: String,
    pub tool: String,
    pub verdict: Suitability,
    pub detail: String,
    /// The signed record that says what it does, as `AUTHORITY#ID`. None if the tool says so itself.
    pub record: Option<String>,
    pub signature: Option<Signature>,
}

impl Considered {
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, excerpt(&self.tool))
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Selection {
    /// The one tool that matches.
    pub chosen: Option<Considered>,
    /// Why none is chosen.
    pub reason: Option<Reason>,
    pub detail: String,
    /// Every tool, the nearest first.
    pub considered: Vec<Considered>,
}

/// Chooses among the signed records alone, asking no provider whether its tools are still as they were signed.
pub fn match_records(policy: &Policy, need: &Need<'_>) -> Selection {
    let nearest = |signed: Signed<'_>| signed.iter().map(|one| by_record(policy, need, one)).min_by_key(|c| c.verdict);
    Selection::of(need, records_by_tool(policy).into_values().filter_map(nearest).collect())
}

/// Chooses among all the tools that the providers named in `listed` offer now.
pub fn match_tools(policy: &Policy, need: &Need<'_>, listed: &[&str], tools: &[&Tool]) -> Selection {
    let mut records = records_by_tool(policy);
    let mut considered = Vec::new();
    for tool in tools {
        let signed = records.get(&(&*tool.provider, &*tool.name)).map_or(&[][..], Vec::as_slice);
        let mut one = by_records(policy, need, tool, signed).unwrap_or_else(|| by_declaration(policy, need, tool));
        if let Some(flaw) = &tool.flaw {
            one.void(format!("it cannot be called: {flaw}"));
        }
        if let Some(stray) = one.signature.as_ref().and_then(|signature| tool.lacking(signature)) {
            one.void(format!("its signature fills `{}`, and it has no such parameter", excerpt(stray)));
        }
        considered.push(one);
    }
    for tool in tools {
        records.remove(&(&*tool.provider, &*tool.name));
    }
    for ((provider, _), signed) in records {
        let Some(mut one) = signed.iter().map(|one| by_record(policy, need, one)).min_by_key(|c| c.verdict) else {
            continue;
        };
        one.void(match listed.contains(&provider) {
            true => "its provider lists no tool of that name".into(),
            false => "its provider is not among those that were listed".into(),
        });
        considered.push(one);
    }
    Selection::of(need, considered)
}

type Signed<'p> = Vec<(&'p Authority, &'p Capability)>;

fn records_by_tool(policy: &Policy) -> BTreeMap<(&str, &str), Signed<'_>> {
    let mut by_tool = BTreeMap::<_, Signed<'_>>::new();
    for (authority, record) in policy.capabilities() {
        by_tool.entry((&*record.tool.provider, &*record.tool.name)).or_default().push((authority, record));
    }
    by_tool
}

fn by_record(policy: &Policy, need: &Need<'_>, &(authority, record): &(&Authority, &Capability)) -> Considered {
    let signature = Signature::from(record);
    let (verdict, detail) = match (judge(policy, need, &signature), staleness(policy, need, authority)) {
        ((Suitability::Match, _), Some(why)) => (Suitability::Stale, why),
        (judged, _) => judged,
    };
    Considered {
        provider: record.tool.provider.clone(),
        tool: record.tool.name.clone(),
        verdict,
        detail,
        record: Some(format!("{}#{}", authority.id, record.id)),
        signature: Some(signature),
    }
}

/// Once a tool has a record, even a void one, its own declaration no longer counts.
fn by_records(
    policy: &Policy,
    need: &Need<'_>,
    tool: &Tool,
    signed: &[(&Authority, &Capability)],
) -> Option<Considered> {
    let judged = signed.iter().map(|record| {
        let mut one = by_record(policy, need, record);
        if record.1.tool.digest != tool.digest {
            one.void(format!("its description or input schema has changed since it was signed, to {}", tool.digest));
        }
        one
    });
    judged.min_by_key(|one| one.verdict)
}

fn by_declaration(policy: &Policy, need: &Need<'_>, tool: &Tool) -> Considered {
    let unsigned = |why: String| ((Suitability::Unsigned, why), None);
    let ((verdict, detail), signature) = match &tool.declared {
        None => unsigned("no signed record says what it does".into()),
        Some(_) if !tool.trusted => unsigned("it declares a signature, but its provider lacks `trustDeclared`".into()),
        Some(Err(why)) => unsigned(format!("the signature that it declares cannot be read: {why}")),
        Some(Ok(signature)) => (judge(policy, need, signature), Some(signature.clone())),
    };
    Considered { provider: tool.provider.clone(), tool: tool.name.clone(), verdict, detail, record: None, signature }
}

impl Considered {
    fn void(&mut self, why: String) {
        if self.verdict <= Suitability::Stale {
            (self.verdict, self.detail) = (Suitability::Void, why);
        }
    }
}

impl Selection {
    fn of(need: &Need<'_>, mut considered: Vec<Considered>) -> Self {
        considered.sort_by(|a, b| (a.verdict, &a.provider, &a.tool).cmp(&(b.verdict, &b.provider, &b.tool)));
        // A rival whose record has merely expired is still a rival.
        let rivals = considered.partition_point(|one| one.verdict <= Suitability::Stale);
        let wanted = format!("{} on {}", need.requires.action, need.requires.object);
        let (reason, detail) = match considered.first() {
            Some(_) if rivals > 1 => {
                let names: Vec<_> = considered[..rivals].iter().take(5).map(Considered::name).collect();
                (Some(Reason::CapabilityAmbiguous), format!("{rivals} tools do {wanted}: {}", names.join(", ")))
            }
            Some(one) if one.verdict == Suitability::Match => (None, format!("{} does {wanted}", one.name())),
            Some(one) if one.verdict <= Suitability::Close => {
                let reason = match one.verdict {
                    Suitability::Stale => Reason::RegistryStale,
                    Suitability::Close => Reason::MappingInexact,
                    _ => Reason::CapabilityUnsupported,
                };
                (Some(reason), format!("no tool does {wanted}; the nearest is {}, but {}", one.name(), one.detail))
            }
            _ => (
                Some(Reason::CapabilityUnsupported),
                format!("no tool does {wanted} ({} considered)", considered.len()),
            ),
        };
        Self { chosen: considered.first().filter(|_| reason.is_none()).cloned(), reason, detail, considered }
    }

    /// Why none is chosen.
    pub fn finding(&self) -> Option<Finding> {
        Some(self.reason?.because(&self.detail))
    }
}
