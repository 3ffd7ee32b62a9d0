//! Where the keys of an ingress or a route keep an input's `order` or `dedupe` from working.

use serde_json::Value as Json;

use super::{
    Config, IngressConfig,
    key_fields::{Determined, as_event_fields, overlap},
    reached_routes::reached_routes,
};
use crate::{
    expr::{Binding, Field},
    policy::{Dedupe, Ignored, Input, Order, Policy, Wrapping},
    schema::Path,
};

/// Headers and attributes that a sender, or a proxy on the way, sets anew for each attempt.
const SET_FOR_EACH_DELIVERY: [&str; 15] = [
    "aeg-delivery-count",
    "date",
    "forwarded",
    "knativearrivaltime",
    "paypal-transmission-id",
    "paypal-transmission-time",
    "traceparent",
    "tracestate",
    "webhook-timestamp",
    "x-amzn-trace-id",
    "x-b3-traceid",
    "x-cloud-trace-context",
    "x-forwarded-for",
    "x-real-ip",
    "x-request-id",
];

/// An input that has `order` or `dedupe`, with what writes to it.
struct KeyedInput<'a> {
    input: &'a Input,
    wrapping: Option<&'a Wrapping>,
    ingress: Vec<&'a IngressConfig>,
}

pub(super) fn warnings(config: &Config, policy: &Policy) -> Vec<String> {
    let mut warnings = Vec::new();
    for (input, compiled) in config.inputs.iter().zip(policy.compiled_inputs()) {
        let is_read = |ingress: &&IngressConfig| std::ptr::eq(policy.compiled_input(&ingress.topic), compiled);
        let wrapping = compiled.wrapping.as_ref().and_then(|wrapping| wrapping.as_ref().ok());
        let keyed = KeyedInput { input, wrapping, ingress: config.ingress.iter().filter(is_read).collect() };
        warnings.extend(keyed.misspelt_attributes());
        if let Some(dedupe) = &input.dedupe {
            warnings.extend(keyed.identity_of_many(dedupe));
            warnings.extend(keyed.identity_without_id(dedupe));
            warnings.extend(keyed.ingress.iter().filter_map(|ingress| keyed.key_of_resends(ingress, dedupe)));
        }
        if !input.order.is_none() {
            warnings.extend(keyed.ingress.iter().filter_map(|ingress| keyed.ingress_out_of_order(ingress)));
            warnings.extend(keyed.routes_out_of_order(policy));
        }
    }
    warnings
}

impl KeyedInput<'_> {
    /// Any name is an attribute's, and one that no event has would turn the key off unseen.
    fn misspelt_attributes(&self) -> Vec<String> {
        const USUAL: [&str; 7] = ["id", "source", "subject", "type", "time", "partitionkey", "dataschema"];
        let misspelt = |field: Field| {
            let is_made = self.wrapping.is_some_and(|wrapping| wrapping.binding_of(&field).is_some());
            let Field::Attribute(name) = field else { return None };
            let is_near = |usual: &&str| strsim::damerau_levenshtein(usual, &name) == 1;
            let near = USUAL.into_iter().find(is_near).filter(|_| !is_made && !USUAL.contains(&name.as_str()))?;
            Some(format!(
                "a `by` of input `{}` reads the attribute `{name}`, and does nothing for events without it: did you mean `{near}`?",
                self.input.name()
            ))
        };
        self.input.bindings().flat_map(Binding::fields).filter_map(misspelt).collect()
    }

    fn identity_of_many(&self, dedupe: &Dedupe) -> Option<String> {
        let shared = [attribute("type"), attribute("source"), attribute("dataschema"), Field::Topic];
        identity_fields(dedupe).iter().all(|field| shared.contains(field)).then(|| {
            format!(
                "the `dedupe.by` of input `{}` reads only what many events share, so all but the first would count as \
                 resends: `join` it with what tells them apart",
                self.input.name()
            )
        })
    }

    fn identity_without_id(&self, dedupe: &Dedupe) -> Option<String> {
        let wrapping = self.wrapping.filter(|wrapping| !wrapping.record.attributes.contains_key("id"))?;
        identity_fields(dedupe).contains(&attribute("id")).then(|| {
            format!(
                "the `dedupe` of input `{}` finds no resend, since wrapper {} gives no `id` and each record gets a new \
                 one: give the wrapper an `id`, or `dedupe` a `by` that does not read it",
                self.input.name(),
                wrapping.name
            )
        })
    }

    fn key_of_resends(&self, ingress: &IngressConfig, dedupe: &Dedupe) -> Option<String> {
        let identity = self.with_sources(identity_fields(dedupe));
        let why_it_differs = |field: &Field| {
            let seen_as = as_event_fields(field, self.wrapping);
            let is_ignored = |Ignored(ignored): &Ignored| seen_as.iter().any(|one| overlap(one, ignored));
            let is_new_with_id = || {
                let of_id = self.with_sources(vec![attribute("id")]);
                *field == attribute("time") || field.is_envelope() && seen_as.iter().any(|one| of_id.contains(one))
            };
            match field {
                _ if seen_as.iter().any(|one| identity.contains(one)) => None,
                _ if dedupe.ignoring.as_slice().iter().any(is_ignored) => {
                    Some("which `ignoring` lets differ between resends")
                }
                Field::Header(name) | Field::Attribute(name) if SET_FOR_EACH_DELIVERY.contains(&name.as_str()) => {
                    Some("which is set anew for each delivery")
                }
                _ if !identity.contains(&attribute("id")) && is_new_with_id() => {
                    Some("which may differ between resends that share a `by`")
                }
                _ => None,
            }
        };
        let fields = ingress.key.as_ref()?.fields();
        let (field, why) = fields.iter().find_map(|field| Some((field, why_it_differs(field)?)))?;
        Some(format!(
            "the `key` of ingress {} reads `{field}`, {why}, so a resend can land in another partition and pass the \
             `dedupe` of input `{}`: key by what a resend keeps, or remove `key` to partition by the identity",
            ingress.path,
            self.input.name()
        ))
    }

    /// These fields, and those of which the wrapper makes them.
    fn with_sources(&self, fields: Vec<Field>) -> Vec<Field> {
        let sources = fields.iter().filter_map(|field| self.wrapping?.binding_of(field)).flat_map(Binding::fields);
        let sources: Vec<_> = sources.collect();
        [fields, sources].concat()
    }

    fn ingress_out_of_order(&self, ingress: &IngressConfig) -> Option<String> {
        let (path, name, by) = (&ingress.path, self.input.name(), self.input.order.binding());
        let remedy = match by {
            None => "give the ingress a `key` that one entity's events share".to_owned(),
            Some(by) if self.wrapping.is_none() => format!("give the ingress `key: {}`", written(by)),
            Some(by) => format!("give the ingress a `key` that reads from the request what `{}` is", written(by)),
        };
        let Some(key) = &ingress.key else {
            let result = if by.is_some() { "one key's events spread over partitions" } else { "nothing has an order" };
            return Some(format!("input `{name}` has `order`, and ingress {path} has no `key`, so {result}: {remedy}"));
        };
        let is_made_later = |field: &Field| self.wrapping.is_some_and(|wrapping| wrapping.binding_of(field).is_some());
        let later_part = |one: &&Binding| one.fields().into_iter().find(is_made_later);
        if let Some(fields) = key.alternatives().iter().map(later_part).collect::<Option<Vec<_>>>() {
            return Some(format!(
                "input `{name}` has `order`, and the `key` of ingress {path} reads `{}`, which a webhook lacks until it \
                 is wrapped, so its record gets no key: read `data.…` or `header.…`",
                fields.first()?
            ));
        }
        (!Determined::by(by?, self.wrapping).covers_request_key(key)).then(|| {
            format!(
                "input `{name}` is ordered by `{}`, and ingress {path} is keyed by `{}`, which can spread one key's \
                 events over partitions, where they have no order: {remedy}",
                by.map(written).unwrap_or_default(),
                written(key)
            )
        })
    }

    fn routes_out_of_order(&self, policy: &Policy) -> Vec<String> {
        let (name, kafka_key) = (self.input.name(), Binding::from(Field::Key(Path::default())));
        let mut determined = Determined::by(self.input.order.binding().unwrap_or(&kafka_key), self.wrapping);
        if let (Order::Key, [first, rest @ ..]) = (&self.input.order, &self.ingress[..])
            && let Some(key) = first.key.as_ref().filter(|_| rest.iter().all(|other| other.key == first.key))
        {
            determined.add_request_key(key);
        }
        // The ingress's key has been judged by itself. A route that spells out `kafka.key` vouches for the producer's.
        let trusts_kafka_key = !self.ingress.is_empty() || determined.covers(&kafka_key, None);
        let (mut own_key, mut no_key) = (Vec::new(), Vec::new());
        for (route, rules) in reached_routes(policy, self.input, self.wrapping) {
            match &route.key {
                None if !trusts_kafka_key && !route.is_closed() => no_key.push(route.name.as_str()),
                Some(key) if *key != kafka_key && !rules.iter().all(|rule| determined.covers(key, Some(rule))) => {
                    own_key.push(route.name.as_str());
                }
                _ => {}
            }
        }
        let (order, remedy) = match self.input.order.binding().map(written) {
            None => (
                "the Kafka key".to_owned(),
                "remove that `key`, or name the field that it comes from in `order: {by: …}`".into(),
            ),
            Some(by) => (format!("`{by}`"), format!("say `key: {by}`")),
        };
        let own_key = routes_named(&own_key).map(|routes| {
            format!(
                "input `{name}` is ordered by {order}, and another `key` on {routes} can spread one key's events over \
                 partitions, where they have no order: {remedy}"
            )
        });
        let no_key = routes_named(&no_key).map(|routes| {
            format!(
                "input `{name}` is ordered by {order}, and with no `key` on {routes} the producer's Kafka key picks a \
                 copy's partition: {remedy}, or `key: kafka.key` if one key's events all have the same Kafka key"
            )
        });
        own_key.into_iter().chain(no_key).collect()
    }
}

fn identity_fields(dedupe: &Dedupe) -> Vec<Field> {
    dedupe.by.as_ref().map_or_else(|| vec![attribute("source"), attribute("id")], Binding::fields)
}

fn attribute(name: &str) -> Field {
    Field::Attribute(name.to_owned())
}

/// As it may stand in a config.
fn written(binding: &Binding) -> String {
    binding.as_field().map_or_else(|| Json::from(binding.clone()).to_string(), Field::to_string)
}

fn routes_named(names: &[&str]) -> Option<String> {
    let noun = if names.len() == 1 { "route" } else { "routes" };
    (!names.is_empty()).then(|| format!("{noun} `{}`", names.join("`, `")))
}
