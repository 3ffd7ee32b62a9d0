//! Webhooks and Temporal. A webhook gets no request at all, and Temporal is only asked about the namespace.

use std::num::NonZeroU32;

use reqwest::StatusCode;
use url::Url;

use super::{Check, Exam, Finding, Jobs, Subject, reach::reach};
use crate::{
    config::{Auth, Headers, TemporalConfig, shown_url},
    http_client::{Login, TargetClient, read_body},
};

pub fn check(exam: &Exam) -> Jobs {
    let mut jobs = Jobs::new();
    for trigger in &exam.config.triggers {
        let subject = Check::Trigger.of(&trigger.name);
        if let Some(webhook) = trigger.webhook.clone() {
            let (own, auth, headers) = (subject.clone(), webhook.auth.clone(), webhook.headers.clone());
            let is_signed = webhook.secret.is_some();
            jobs.push(exam.start(subject.clone(), move |exam| {
                vec![reach(&own, &webhook.url, &webhook.tls, exam.request_timeout())]
            }));
            jobs.push(exam.start(subject.clone(), move |exam| {
                let signature =
                    is_signed.then(|| subject.unchecked("only an event shows whether the receiver has the `secret`"));
                login(exam, &subject, &auth, &headers).into_iter().chain(signature).collect()
            }));
        } else if let Some(temporal) = trigger.temporal.clone() {
            jobs.push(exam.start(subject.clone(), move |exam| {
                let remedy = "See that Temporal runs and that `url` is its HTTP API, not its gRPC port. Mend the login or `tls`.";
                let asked = exam.runtime.block_on(describe_namespace(exam, &subject, &temporal));
                vec![asked.unwrap_or_else(|error| subject.failed(format!("{}: {error:#}", shown_url(&temporal.url)), remedy))]
            }));
        }
    }
    jobs
}

/// As much of a login as shows without calling the server that it is for.
pub fn login(exam: &Exam, subject: &Subject, auth: &Auth, headers: &Headers) -> Option<Finding> {
    // A client that cannot be set up is told of with the config.
    match exam.runtime.block_on(Login::of(auth).ok()?.token()) {
        Ok(Some(_)) => Some(subject.ok("its token endpoint gives a token, which is not put to the target")),
        Err(why) => Some(subject.failed(why, "See that the token endpoint runs, and mend `auth.oauth`.")),
        Ok(None) if *auth == Auth::default() && headers.is_empty() => None,
        Ok(None) => Some(subject.unchecked("only a call shows whether the target takes its `auth` or `headers`")),
    }
}

async fn describe_namespace(exam: &Exam, subject: &Subject, temporal: &TemporalConfig) -> anyhow::Result<Finding> {
    let TemporalConfig { namespace, tls, auth, headers, .. } = temporal;
    let (client, mut url) = (TargetClient::new(tls, auth, headers, NonZeroU32::MIN)?, Url::parse(&temporal.url)?);
    url.path_segments_mut().map_err(|()| anyhow::anyhow!("it has no path"))?.pop_if_empty().extend([
        "api",
        "v1",
        "namespaces",
        namespace,
    ]);
    let request = client.http.get(url).timeout(exam.request_timeout());
    let response = client.login.send(request).await.map_err(|error| anyhow::anyhow!(error.cause()))?;
    let status = response.status();
    let body: serde_json::Value = serde_json::from_slice(&read_body(response, 1 << 20).await?).unwrap_or_default();
    Ok(match status {
        StatusCode::OK if body["namespaceInfo"].is_object() => {
            subject.ok(format!("Temporal has the namespace {namespace}"))
        }
        // Temporal's own answers have a gRPC status.
        StatusCode::NOT_FOUND if body["code"].is_number() => {
            subject.failed(format!("Temporal has no namespace {namespace}"), "Create it, or mend `namespace`.")
        }
        StatusCode::OK => anyhow::bail!("its answer is not Temporal's"),
        status => anyhow::bail!("it answers {status}"),
    })
}
