//! The configs of `docs/managed-kafka.md`, and logins that cannot work. `check` contacts nobody.

use crate::support::{Workspace, repository, run};

#[test]
fn each_config_of_the_page_passes_check() {
    let page = std::fs::read_to_string(repository("docs/managed-kafka.md")).unwrap();
    let configs: Vec<_> = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(configs.len() >= 6);
    for config in configs {
        let workspace = Workspace::orders();
        workspace.configure(config);
        let mut command = workspace.command(&["check"]);
        let variables = config.split("${").skip(1).filter_map(|rest| rest.split('}').next());
        command.envs(variables.map(|name| (name, "value"))).env("AWS_EC2_METADATA_DISABLED", "true");
        run(&mut command).expect_status(0).expect_text("semroute.yaml: ok");
    }
}

#[test]
fn a_login_that_cannot_work_is_refused_with_its_cause() {
    let oauth = |more: &str| {
        let url = "sasl.oauthbearer.token.endpoint.url: 'http://127.0.0.1:1'";
        format!(
            "properties: {{security.protocol: sasl_ssl, sasl.mechanism: OAUTHBEARER, {url}, {}}}",
            more.replace('~', "sasl.oauthbearer.")
        )
    };
    let workspace = Workspace::orders();
    for (keys, cause) in [
        ("iam: {region: Ireland}".to_owned(), "the code of an AWS region"),
        ("iam: {}, properties: {sasl.mechanism: AWS_MSK_IAM}".into(), "leave `sasl.mechanism` out"),
        ("iam: , properties: {security.protocol: ssl}".into(), "`iam` needs SASL"),
        ("iam: {}, properties: {security.protocol: ssl}".into(), "`iam` needs SASL"),
        ("iam: {}, properties: {sasl.password: hunter2}".into(), "two ways to log in"),
        (oauth("~grant.type: password"), "is `client_credentials` or"),
        (
            oauth("~grant.type: 'urn:ietf:params:oauth:grant-type:jwt-bearer'"),
            "also needs `sasl.oauthbearer.assertion.file`",
        ),
        (oauth("~client.id: a, ~client.secret: hunter2, ~assertion.file: jwt"), "and not both"),
        (oauth("~scope: kafka").replace("http://127.0.0.1:1", "file:token"), "has no use"),
        (oauth("").replace("http://127.0.0.1:1", "/run/token"), "or `file:PATH`"),
        (oauth("").replace("http://127.0.0.1:1", "file:token").replace("sasl_ssl", "ssl"), "with SASL"),
    ] {
        workspace.configure(&format!("kafka: {{brokers: '127.0.0.1:1', {keys}}}"));
        let checked = workspace.fail(&["check"]).expect_text(cause).expect_text("1 error");
        assert!(!checked.stderr.contains("hunter2"), "{}", checked.stderr);
    }
}
