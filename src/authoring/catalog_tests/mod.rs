//! A catalog's own tests, run through the decision that the router makes.

mod expectation;
mod sample;

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    catalog::{Catalog, Diagnostic, Fault, Folder, OneOrMany, TestCase, Written},
    decision::{self, Options},
    ids::{Invalid, Reason, closest, excerpt, invalid},
    policy::{Accept, CompileError, Input, OutputMode, OutputPayload, Policy, Risk, Route, Settings},
    record::OwnedRecord,
    schema::NoSchemas,
    trust::Authority,
};

const ORIGINAL: &str = "original";
const NORMALIZED: &str = "normalized";

/// A test with its records, ready to run.
pub struct Prepared<'c> {
    test: &'c Written<TestCase>,
    records: Vec<OwnedRecord>,
}

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    /// They need a schema registry, or the catalog has errors.
    pub skipped: usize,
}

/// Reads each test's event, and reports those that cannot be read.
pub fn prepare_tests<'c>(catalog: &'c Catalog, folder: &dyn Folder, found: &mut Vec<Diagnostic>) -> Vec<Prepared<'c>> {
    let prepare = |test: &'c Written<TestCase>| match sample::records(test, folder) {
        Ok(records) => Some(Prepared { test, records }),
        Err(fault) => {
            found.push(catalog.sources[test.site.file].diagnose(fault));
            None
        }
    };
    catalog.tests.iter().filter_map(prepare).collect()
}

/// The first authority is the catalog's own. Even with no tests, it has to compile.
pub fn run_tests(
    catalog: &Catalog,
    tests: &[Prepared<'_>],
    authorities: &[Authority],
    now: Timestamp,
    found: &mut Vec<Diagnostic>,
) -> Result<Tally, CompileError> {
    let mut tally = Tally::default();
    // A policy gives each topic one wrapper, so tests that disagree on a topic run under different policies.
    let mut rounds = vec![TestBatch::default()];
    for prepared in tests {
        match wrapper_name(prepared.test.record.wrap.as_deref(), authorities) {
            Ok(wrap) => {
                if !rounds.iter_mut().any(|round| round.admit(prepared, &wrap)) {
                    let mut round = TestBatch::default();
                    round.admit(prepared, &wrap);
                    rounds.push(round);
                }
            }
            Err(message) => {
                tally.failed += 1;
                found.push(catalog.error(&prepared.test.site, &["wrap"], message));
            }
        }
    }
    for round in rounds {
        let policy = Policy::compile(authorities.to_vec(), round.settings())?;
        for prepared in round.tests {
            let Written { record: test, site } = prepared.test;
            let name = excerpt(&test.name);
            match run(prepared, &policy, catalog, now) {
                Some(faults) if faults.is_empty() => tally.passed += 1,
                Some(faults) => {
                    tally.failed += 1;
                    found.extend(faults.into_iter().map(|fault| {
                        let message = format!("the test `{name}` fails: {}", fault.message);
                        catalog.sources[site.file].diagnose(Fault { message, ..fault })
                    }));
                }
                None => {
                    tally.skipped += 1;
                    let message = format!("the test `{name}` is skipped: its event needs a schema registry");
                    let help = "allow a schema `file` that fits it, or try it with `semroute explain` under a config";
                    found.push(catalog.error(site, &["event"], message).help(help).warning());
                }
            }
        }
    }
    Ok(tally)
}

/// `AUTHORITY#ID` of the wrapper that a test names. The catalog's own come first.
fn wrapper_name(written: Option<&str>, authorities: &[Authority]) -> Result<Option<String>, Invalid> {
    let Some(written) = written else { return Ok(None) };
    let all = authorities.iter().flat_map(|authority| {
        let wrappers = authority.snapshot.iter().flat_map(|snapshot| &snapshot.content.wrappers);
        wrappers.map(move |wrapper| (wrapper.id.as_str(), format!("{}#{}", authority.id, wrapper.id)))
    });
    if let Some((_, name)) = all.clone().find(|(id, name)| *id == written || name == written) {
        return Ok(Some(name));
    }
    let next = closest(&excerpt(written), all.map(|(id, _)| id))
        .map_or("add it under `wrappers`".to_owned(), |near| format!("did you mean `{near}`?"));
    Err(invalid!("unknown wrapper `{}`: {next}", excerpt(written)))
}

#[derive(Default)]
struct TestBatch<'t> {
    wraps: BTreeMap<&'t str, Option<String>>,
    tests: Vec<&'t Prepared<'t>>,
}

impl<'t> TestBatch<'t> {
    fn admit(&mut self, prepared: &'t Prepared<'t>, wrap: &Option<String>) -> bool {
        let topics = prepared.records.iter().map(|record| record.topic.as_str());
        if topics.clone().any(|topic| self.wraps.get(topic).is_some_and(|other| other != wrap)) {
            return false;
        }
        self.wraps.extend(topics.map(|topic| (topic, wrap.clone())));
        self.tests.push(prepared);
        true
    }

    fn settings(&self) -> Settings {
        let input = |(topic, wrap): (&&str, &Option<String>)| Input {
            topic: Some((*topic).to_owned()),
            wrap: wrap.clone(),
            ..Input::default()
        };
        let route = |name: &str, payload, mode| Route {
            name: name.to_owned(),
            concept: OneOrMany::One("*".into()),
            topic: name.to_owned(),
            risk: Risk::ReadOnly,
            accept: vec![Accept::CloseMatch],
            payload,
            mode,
            ..Route::default()
        };
        Settings {
            inputs: self.wraps.iter().map(input).collect(),
            routes: vec![
                route(ORIGINAL, OutputPayload::Original, OutputMode::Original),
                route(NORMALIZED, OutputPayload::Normalized, OutputMode::Binary),
            ],
            ..Settings::default()
        }
    }
}

/// How the test fails, if it does. None if only a schema registry could tell.
fn run(prepared: &Prepared<'_>, policy: &Policy, catalog: &Catalog, now: Timestamp) -> Option<Vec<Fault>> {
    let Written { record: test, site } = prepared.test;
    let routes = [[ORIGINAL.to_owned()], [NORMALIZED.to_owned()]];
    let decide = |only| -> Option<Vec<_>> {
        let options = Options { only: Some(only), ..Options::at(now) };
        prepared
            .records
            .iter()
            .map(|record| decision::decide(policy, &NoSchemas, &record.view(), &options).ok())
            .collect()
    };
    let (original, normalized) = (decide(&routes[0])?, decide(&routes[1])?);
    let pairs: Vec<_> =
        original.iter().flat_map(|all| all.iter()).zip(normalized.iter().flat_map(|all| all.iter())).collect();
    if pairs.len() != test.expectations.len() {
        let message = format!("it expects {} events and holds {}", test.expectations.len(), pairs.len());
        let help = match pairs.first().and_then(|(decision, _)| decision.finding.as_ref()) {
            Some(finding) if pairs.len() == 1 => finding.to_string(),
            _ => "make `expect` a list, with one entry for each event".to_owned(),
        };
        return Some(vec![Fault::new(site.node.locate(&["expect"]), message).help(help)]);
    }
    let (mut faults, mut needs_registry) = (Vec::new(), false);
    let expectations = test.expectations.iter().zip(TestCase::expectation_nodes(&site.node));
    for ((expected, node), (original, normalized)) in expectations.zip(pairs) {
        let normalizes = expected.data.is_some() || expected.reason == Some(Reason::NormalizationFailed);
        let decision = if normalizes { normalized } else { original };
        // No registry is configured here, so every schema of one is unknown. The meaning can be checked all the same.
        if decision.finding.as_ref().is_some_and(|finding| finding.reason == Reason::SchemaUnknown) {
            needs_registry = true;
            if decision.meaning.is_some() {
                faults.extend(expectation::compare_meaning(expected, node, decision, &catalog.prefixes));
            }
        } else {
            faults.extend(expectation::compare(expected, node, decision, policy, &catalog.prefixes));
        }
    }
    (!needs_registry || !faults.is_empty()).then_some(faults)
}
