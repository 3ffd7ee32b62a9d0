//! Whether each provider lists its tools, and whether each capability trigger finds its one tool. None is called.

use std::time::Instant;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::{Check, Exam, Finding, Jobs, reach::reach, triggers::login};
use crate::{
    capability::{Need, Tool, match_tools},
    config::{CapabilityConfig, TriggerConfig},
    provider::{Provider, within},
};

pub fn check(exam: &Exam) -> Jobs {
    let mut jobs = Jobs::new();
    for provider in &exam.config.providers {
        // Its list comes from its document, which may lie elsewhere.
        let Some(service) = provider.openapi.clone() else { continue };
        let subject = Check::Provider.of(&provider.name);
        jobs.push(exam.start(subject.clone(), move |exam| {
            let reached = reach(&subject, &service.url, &service.tls, exam.request_timeout());
            [reached].into_iter().chain(login(exam, &subject, &service.auth, &service.headers)).collect()
        }));
    }
    if !exam.config.providers.is_empty() {
        jobs.push(exam.start(Check::Provider.of("the providers"), |exam| exam.runtime.block_on(list_and_match(exam))));
    }
    jobs
}

async fn list_and_match(exam: &Exam) -> Vec<Finding> {
    let config = &exam.config;
    // A provider that cannot be set up is told of with the config.
    let set_up = |name| Provider::all(config, Some(std::slice::from_ref(name))).unwrap_or_default();
    let providers: Vec<_> = config.providers.iter().flat_map(|provider| set_up(&provider.name)).collect();
    let listings = providers.iter().map(|provider| within(exam.request_timeout(), provider.list(Instant::now())));
    let listings = join_all(listings).await;
    let closing = join_all(providers.iter().map(|provider| provider.close()));
    let _ = tokio::time::timeout(exam.patience / 10, closing).await;
    let (mut findings, mut listed, mut tools) = (Vec::new(), Vec::new(), Vec::new());
    for (provider, listing) in providers.iter().zip(&listings) {
        let subject = Check::Provider.of(&provider.config.name);
        findings.push(match listing {
            Ok(listing) => {
                listed.push(provider.config.name.as_str());
                tools.extend(&listing.tools);
                subject.ok(format!("it lists {} tool(s)", listing.tools.len()))
            }
            Err(failure) => subject.failed(
                format!("its tools cannot be listed: {}", failure.cause()),
                "See that it runs, and mend its address, login or `tls` under `providers`.",
            ),
        });
    }
    for trigger in &config.triggers {
        findings.extend(trigger.capability.as_ref().map(|wanted| find_tool(exam, trigger, wanted, &listed, &tools)));
    }
    findings
}

fn find_tool(
    exam: &Exam,
    trigger: &TriggerConfig,
    wanted: &CapabilityConfig,
    listed: &[&str],
    tools: &[&Tool],
) -> Finding {
    let subject = Check::Trigger.of(&trigger.name);
    let Some(in_force) = &exam.in_force else {
        return subject.unchecked("only a verified snapshot says which tool fits");
    };
    let is_asked = |name: &str| wanted.providers.as_ref().is_none_or(|names| names.iter().any(|one| one == name));
    let names = exam.config.providers.iter().map(|provider| provider.name.as_str());
    let (listed, silent): (Vec<_>, Vec<_>) =
        names.filter(|name| is_asked(name)).partition(|name| listed.contains(name));
    if !silent.is_empty() {
        return subject.unchecked(format!("the tools of {} are unknown", silent.join(", ")));
    }
    let risk = exam.config.routes.iter().find(|route| route.name == trigger.route).map(|route| route.risk);
    let tools: Vec<_> = tools.iter().copied().filter(|tool| is_asked(&tool.provider)).collect();
    let need = Need { requires: &wanted.requires, risk, now: Timestamp::now() };
    let selection = match_tools(&in_force.policy, &need, &listed, &tools);
    match selection.chosen {
        Some(_) => subject.ok(selection.detail),
        None => subject.failed(selection.detail, "`semroute capability match` tells why each tool is passed over."),
    }
}
