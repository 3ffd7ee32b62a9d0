//! MSK's IAM login. Credentials come from files and a stand-in for STS, and never from this machine's own.

use std::{
    process::Command,
    sync::{Arc, OnceLock},
};

use jiff::{SignedDuration, Timestamp};

use super::{
    broker::{Broker, stop_without_showing},
    sigv4::{REGION, parts, secret_of, session_token_of, signer},
};
use crate::support::{Response, Service, StandIn, Workspace, eventually, free_port, python, run};

fn confine<'c>(command: &'c mut Command, workspace: &Workspace, sts: &str) -> &'c mut Command {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
        command.env_remove(name);
    }
    command.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_ENDPOINT_URL", sts);
    command.env("AWS_CONFIG_FILE", workspace.path("aws-config"));
    command.env("AWS_SHARED_CREDENTIALS_FILE", workspace.path("aws-credentials"))
}

fn nowhere() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

fn write_key(workspace: &Workspace, key: &str) {
    let secret = secret_of(key);
    workspace
        .write("aws-credentials", &format!("[router]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n"));
}

fn start(workspace: &Workspace, sts: &str) -> Service {
    let mut service = Service::spawn(confine(&mut workspace.command(&["run"]), workspace, sts));
    service.wait_until_ready();
    service
}

#[track_caller]
fn expect_aws_to_agree(workspace: &Workspace, token: &str) {
    let (ours, key, mut command) = (parts(token), signer(token).unwrap(), python("msk_signer.py"));
    confine(&mut command, workspace, &nowhere()).args([REGION, &ours.1["X-Amz-Date"]]);
    command.env("AWS_ACCESS_KEY_ID", &key).env("AWS_SECRET_ACCESS_KEY", secret_of(&key));
    command.envs(key.starts_with("ASIA").then(|| ("AWS_SESSION_TOKEN", session_token_of(&key))));
    assert_eq!(parts(run(&mut command).expect_status(0).stdout.trim()), ours);
}

pub fn the_token_is_that_of_aws_signer_and_a_rotated_key_counts(broker: &Broker) {
    let only = |key| move |token: &str| if signer(token)? == key { Ok(()) } else { Err("unknown_key".to_owned()) };
    let workspace = broker.workspace("", &format!("iam: {{region: {REGION}, profile: router}}"));
    write_key(&workspace, "AKIAFIRST");
    broker.judge_by(only("AKIAFIRST"));
    let service = start(&workspace, &nowhere());
    broker.expect_routed(&workspace, 0);
    let first = broker.tokens().pop().unwrap();
    expect_aws_to_agree(&workspace, &first);

    write_key(&workspace, "AKIASECOND");
    broker.judge_by(only("AKIASECOND"));
    broker.cut_connections();
    broker.expect_routed(&workspace, 1);
    stop_without_showing(service, &[&first[..60], &secret_of("AKIA")]);
}

pub fn a_token_ends_with_the_credentials_of_its_role(broker: &Broker) {
    const ROLE: &str = "arn:aws:iam::123456789012:role/router";
    let first_end = Arc::new(OnceLock::new());
    let end = first_end.clone();
    let sts = StandIn::start(move |_| {
        let now = Timestamp::now();
        let (key, expiry) = match *end.get_or_init(|| now + SignedDuration::from_secs(6)) {
            end if now + SignedDuration::from_secs(2) < end => ("ASIABRIEF", end),
            _ => ("ASIALASTING", now + SignedDuration::from_hours(1)),
        };
        let (secret, session) = (secret_of(key), session_token_of(key));
        let credentials = format!(
            "<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>\
             <SessionToken>{session}</SessionToken><Expiration>{expiry:.3}</Expiration>"
        );
        let result = format!("<AssumeRoleResult><Credentials>{credentials}</Credentials></AssumeRoleResult>");
        Response::new(200, format!("<AssumeRoleResponse>{result}</AssumeRoleResponse>"))
    });
    let workspace = broker.workspace("", &format!("iam: {{region: {REGION}, profile: router, roleArn: '{ROLE}'}}"));
    write_key(&workspace, "AKIABASE");
    // It takes expired credentials too, so that no refusal prompts the renewal.
    broker.judge_by(|token| signer(token).map(drop));
    let before = broker.tokens().len();
    let service = start(&workspace, &sts.url(""));
    broker.expect_routed(&workspace, 0);
    let first = broker.tokens().remove(before);
    assert_eq!(signer(&first).unwrap(), "ASIABRIEF");
    expect_aws_to_agree(&workspace, &first);
    let asked = sts.requests().remove(0);
    assert!(url::form_urlencoded::parse(&asked.body).any(|(name, value)| name == "RoleArn" && value == ROLE));
    assert!(asked.header_text("authorization").unwrap().contains("Credential=AKIABASE/"));

    // librdkafka looks once a second whether a token is due.
    eventually("the credentials to expire", || {
        Timestamp::now() > *first_end.get().unwrap() + SignedDuration::from_secs(2)
    });
    let before = broker.tokens().len();
    broker.cut_connections();
    broker.expect_routed(&workspace, 1);
    let signers: Vec<_> = broker.tokens()[before..].iter().map(|token| signer(token).unwrap()).collect();
    assert!(!signers.is_empty() && signers.iter().all(|key| key == "ASIALASTING"), "{signers:?}");
    stop_without_showing(service, &[&first[..60], &secret_of("A"), "session/of"]);
}

#[test]
fn without_credentials_the_start_names_the_chain_and_check_asks_nobody() {
    let (workspace, sts) = (Workspace::orders(), StandIn::start(|_| Response::new(403, "")));
    let iam = format!("iam: {{region: {REGION}, roleArn: 'arn:aws:iam::123456789012:role/r'}}");
    workspace.configure(&format!("kafka: {{brokers: '127.0.0.1:{}', {iam}}}", free_port()));
    run(confine(&mut workspace.command(&["check"]), &workspace, &sts.url(""))).expect_status(0);
    assert!(sts.requests().is_empty());
    let failed = run(confine(&mut workspace.command(&["run"]), &workspace, &sts.url(""))).expect_status(1);
    let error = failed.stderr.lines().last().unwrap();
    assert!(error.contains("no token for MSK's IAM: the role arn:aws:iam::123456789012:role/r"), "{error}");
}
