//! The target that is whichever tool has the required capability.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use jiff::Timestamp;
use jsonschema::Validator;
use serde_json::{Map, Value};

use super::job::Job;
use crate::{
    capability::{Need, Signature, Suitability, Tool, exact_json, fill_arguments, match_records, match_tools},
    config::{CapabilityConfig, Config, TriggerConfig, TriggerOn},
    context::Context,
    event::Event,
    expr::failing_discreetly,
    ids::{Digest, Reason, excerpt},
    policy::Policy,
    provider::{Call, Failure, Lease, Listing, Provider, within},
};

pub struct ToolTarget {
    route: String,
    on: TriggerOn,
    config: CapabilityConfig,
    providers: Vec<Arc<Provider>>,
    /// Other triggers use the same providers. Empty once this one is closed.
    leases: Mutex<Vec<Lease>>,
    /// The input schema of the tool that was last chosen.
    validator: Mutex<Option<(Digest, Arc<Validator>)>>,
}

struct Choice {
    provider: Arc<Provider>,
    listing: Arc<Listing>,
    index: usize,
    signature: Signature,
}

impl ToolTarget {
    pub fn new(trigger: &TriggerConfig, config: &CapabilityConfig, all: &Config) -> anyhow::Result<Self> {
        let leases = Lease::all(all, config.providers.as_deref(), trigger.concurrency)?;
        Ok(Self {
            route: trigger.route.clone(),
            on: trigger.on,
            config: config.clone(),
            providers: leases.iter().map(Lease::provider).collect(),
            leases: Mutex::new(leases),
            validator: Mutex::default(),
        })
    }

    /// Chooses by lists that were asked for no earlier than `since`, and calls. `judge` sees only the failure of the call.
    pub async fn call(
        &self,
        context: &Context,
        (job, call): (&Job, &Call),
        since: Instant,
        timeout: Duration,
        judge: impl FnOnce(Failure) -> Failure,
    ) -> Result<(), Failure> {
        let in_force = context.live.load_full();
        let policy = &in_force.policy;
        let Choice { provider, listing, index, signature } = self.choose(policy, since).await?;
        let tool = &listing.tools[index];
        let name = format!("{}/{}", tool.provider, excerpt(&tool.name));
        let is_personal = || job.event().is_ok_and(|event| super::personal::has_personal(policy, &event));
        let arguments = failing_discreetly(is_personal, || self.arguments(policy, (tool, &signature), job));
        let arguments = arguments.map_err(|failure| failure.about(&name))?;
        let result = within(timeout, provider.call((&listing, &tool.name), arguments, call)).await.map_err(judge);
        // A tool that was renamed a moment ago refuses every call, and that is not the event's fault.
        if let Err(Failure::Final(_) | Failure::Rejected { .. }) = &result
            && let Ok(now) = provider.list_now().await
            && !now.tools.iter().any(|listed| listed.name == tool.name && listed.digest == tool.digest)
        {
            return Err(Failure::passing(format!("{name} changed while it was called")));
        }
        result.map_err(|failure| failure.about(&name))
    }

    async fn choose(&self, policy: &Policy, since: Instant) -> Result<Choice, Failure> {
        let route = policy.settings().routes.iter().find(|route| route.name == self.route);
        let route = route.ok_or_else(|| Failure::passing("its route is no longer in the config"))?;
        let need = Need { requires: &self.config.requires, risk: Some(route.risk), now: Timestamp::now() };
        let listings = self.list(policy, &need, since).await?;
        let listed: Vec<_> = listings.iter().map(|(provider, _)| provider.config.name.as_str()).collect();
        let tools: Vec<_> = listings.iter().flat_map(|(_, listing)| &listing.tools).collect();
        let selection = match_tools(policy, &need, &listed, &tools);
        if let Some(finding) = selection.finding() {
            return Err(Failure::Waiting(finding));
        }
        let choice = selection.chosen.and_then(|chosen| {
            let (provider, listing) =
                listings.into_iter().find(|(provider, _)| provider.config.name == chosen.provider)?;
            let index = listing.tools.iter().position(|tool| tool.name == chosen.tool)?;
            Some(Choice { provider, listing, index, signature: chosen.signature? })
        });
        Ok(choice.expect("a chosen tool is listed and has a signature"))
    }

    /// The lists of all providers that could have a match. Without one of them, a single match might be one of two.
    async fn list(
        &self,
        policy: &Policy,
        need: &Need<'_>,
        since: Instant,
    ) -> Result<Vec<(Arc<Provider>, Arc<Listing>)>, Failure> {
        let signed = match_records(policy, need).considered;
        let mut asked = Vec::new();
        for provider in &self.providers {
            let has_record =
                signed.iter().any(|one| one.verdict <= Suitability::Stale && one.provider == provider.config.name);
            if has_record || provider.config.trust_declared && !is_down_without_a_match(provider, policy, need) {
                asked.push((provider, has_record));
            } else if provider.config.trust_declared {
                provider.probe();
            }
        }
        let results = join_all(asked.iter().map(|(provider, _)| provider.list(since))).await;
        let mut listings = Vec::new();
        for ((provider, has_record), result) in asked.into_iter().zip(results) {
            match result {
                Ok(listing) => listings.push((provider.clone(), listing)),
                Err(_) if !has_record && is_down_without_a_match(provider, policy, need) => {}
                Err(failure) => {
                    return Err(failure.about(&format!("the tools of `{}` cannot be listed", provider.config.name)));
                }
            }
        }
        Ok(listings)
    }

    fn arguments(&self, policy: &Policy, tool: (&Tool, &Signature), job: &Job) -> Result<Map<String, Value>, Failure> {
        let event = job.event()?;
        let arguments = Value::Object(match self.on {
            TriggerOn::Event => self.filled_from_properties(policy, tool, &event)?,
            TriggerOn::Retraction => by_parameter(tool, self.given(&event)?),
        });
        if let Err(error) = self.validator(tool.0)?.validate(&arguments) {
            let place = format!("arguments{}", error.instance_path());
            let (place, error) = (excerpt(&place), error.to_string());
            return Err(Failure::unfit(format!("{place} do not fit its input schema: {}", excerpt(&error))));
        }
        let Value::Object(arguments) = arguments else { unreachable!() };
        Ok(arguments)
    }

    fn filled_from_properties(
        &self,
        policy: &Policy,
        tool: (&Tool, &Signature),
        event: &Event<'_>,
    ) -> Result<Map<String, Value>, Failure> {
        let id = event.attribute("semantictype").or(event.attribute("semanticcandidate")).unwrap_or_default();
        let Some((_, concept)) = policy.concept(id) else {
            let cause = format!("the event's concept {} is not in force", excerpt(id));
            return Err(match policy.is_concept_revoked(id) {
                true => Failure::Final(Reason::ConceptRevoked.because(cause)),
                false => Failure::Waiting(Reason::ConceptUnknown.because(cause)),
            });
        };
        if !super::fields::is_normalized(event) {
            return Err(Failure::unfit("the event was routed before its route had `payload: normalized`"));
        }
        let data = event.data_bytes().map_err(Failure::Final)?.unwrap_or_default();
        let given = self.given(event)?;
        // A hash is not what its property means, so it fills no parameter by that meaning.
        let route = policy.route_named(&self.route).map(|place| &policy.settings().routes[place]);
        let written = route.map(|route| route.as_written(concept));
        let concept = written.as_deref().unwrap_or(concept);
        fill_arguments(policy, tool, (concept, &String::from_utf8_lossy(&data)), &given).map_err(Failure::unfit)
    }

    /// The values of the trigger's `arguments`.
    fn given(&self, event: &Event<'_>) -> Result<BTreeMap<&str, Value>, Failure> {
        let mut given = BTreeMap::new();
        for (name, binding) in &self.config.arguments {
            let unbound = |why: String| Failure::unfit(format!("the argument `{name}` cannot be bound: {why}"));
            let json =
                binding.json(&super::fields::Normalized::new(event)).map_err(|error| unbound(error.to_string()))?;
            if let Some(json) = json {
                given.insert(name.as_str(), exact_json(&json).map_err(|why| unbound(format!("it {why}")))?);
            }
        }
        Ok(given)
    }

    fn validator(&self, tool: &Tool) -> Result<Arc<Validator>, Failure> {
        let mut last = self.validator.lock().unwrap();
        if let Some((_, validator)) = last.as_ref().filter(|(digest, _)| *digest == tool.digest) {
            return Ok(validator.clone());
        }
        let validator = jsonschema::validator_for(&tool.input_schema).map_err(|error| {
            let cause = format!("its input schema cannot be used: {}", excerpt(&error.to_string()));
            Failure::Waiting(Reason::CapabilityUnsupported.because(cause))
        })?;
        Ok(last.insert((tool.digest, Arc::new(validator))).1.clone())
    }

    pub async fn close(&self) {
        let leases = std::mem::take(&mut *self.leases.lock().unwrap());
        join_all(leases.into_iter().map(Lease::end)).await;
    }
}

/// A retraction has no properties, so a tool gets only what is `given`, by a parameter's name or else by its concept.
fn by_parameter((tool, signature): (&Tool, &Signature), given: BTreeMap<&str, Value>) -> Map<String, Value> {
    let mut parameters = tool.parameter_concepts();
    parameters.extend(signature.parameters.clone());
    let by_concept = parameters.into_iter().filter_map(|(name, id)| Some((name, given.get(id.as_str())?.clone())));
    let by_name = given.iter().filter(|(name, _)| !name.contains(':'));
    by_concept.chain(by_name.map(|(name, value)| ((*name).to_owned(), value.clone()))).collect()
}

/// Such a provider holds up only the triggers that it serves.
fn is_down_without_a_match(provider: &Provider, policy: &Policy, need: &Need<'_>) -> bool {
    provider.listed_before_failing().is_some_and(|listing| {
        let selection = match_tools(policy, need, &[], &listing.tools.iter().collect::<Vec<_>>());
        selection.considered.first().is_none_or(|nearest| nearest.verdict > Suitability::Stale)
    })
}
