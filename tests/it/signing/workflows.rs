//! `init --ci github`. The workflows' scripts run here as on a runner, with a local repository for GitHub.

use std::{collections::BTreeMap, path::Path, process::Command};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use openssl::{hash::MessageDigest, pkey::PKey, rsa::Rsa, sign::Signer};
use serde_json::{Value, json};

use super::vault::Vault;
use crate::support::{Output, Response, StandIn, Workspace, run, run_page, setting, unique};
use crate::trust::forge::payload;

const INTENDED: &str = "contains(github.event.pull_request.labels.*.name, 'semroute-change-intended')";
const WHEEL: &str = "semroute-0.1.0-py3-none-any.whl";

/// A team's clone at `team/`, and its repository on GitHub at `origin.git`.
struct Repository {
    workspace: Workspace,
    /// The catalog's folder, from the repository's root.
    folder: &'static str,
    name: &'static str,
}

impl Repository {
    fn new(folder: &'static str, name: &'static str) -> Self {
        let repository = Self { workspace: Workspace::new(), folder, name };
        repository
            .workspace
            .write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = trunk");
        repository.shell(".", "git init -q --bare origin.git && git clone -q origin.git team");
        repository.shell("team", "git commit -q --allow-empty -m First && git push -q origin trunk");
        repository.workspace.run(&["init", &format!("team/{folder}"), "--ci", "github"]);
        repository
    }

    fn bash(&self, folder: &str, script: &str) -> Command {
        let tools = [env!("CARGO_BIN_EXE_semroute"), &setting("PYTHON")].map(|tool| Path::new(tool).with_file_name(""));
        let path = format!("{}:{}:{}", tools[0].display(), tools[1].display(), std::env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]).current_dir(self.workspace.path(folder));
        bash.env_clear().env("PATH", path).env("HOME", self.workspace.dir());
        bash
    }

    #[track_caller]
    fn shell(&self, folder: &str, script: &str) -> String {
        run(&mut self.bash(folder, script)).expect_status(0).stdout.trim().to_owned()
    }

    /// Runs a script in the catalog's folder, and commits what it has changed.
    #[track_caller]
    fn commit(&self, branch: &str, script: &str) -> String {
        let start = format!("git checkout -q -B {branch} origin/trunk");
        let push = "git add -A :/; git commit -q -m Change; git push -qf origin HEAD; git rev-parse HEAD";
        self.shell(&format!("team/{}", self.folder), &format!("{start}\n({script}) >&2\n{push}"))
    }

    /// The check of a pull request with this change.
    #[track_caller]
    fn pull_request(&self, script: &str, context: &[(&str, &str)]) -> Output {
        self.commit("change", script);
        self.job("check", "git checkout -q --detach origin/trunk; git merge -q --no-ff origin/change", context)
    }

    fn sign(&self, context: &[(&str, &str)]) -> Output {
        self.job("sign", "true", context)
    }

    /// The payload of the published `snapshot` or `revocations`.
    fn published(&self, file: &str) -> Value {
        let text = self.shell("origin.git", &format!("git show {}-signed:catalog.{file}.json", self.name));
        payload(&serde_json::from_str(&text).unwrap())
    }

    fn sequences(&self) -> [Value; 2] {
        ["snapshot", "revocations"].map(|file| self.published(file)["sequence"].take())
    }

    /// Runs a job's scripts in a new clone, up to the first that fails, and gives that one's output or the last one's.
    /// `context` has the values of expressions, those that a user writes under `env`, and any variables of the runner. The installation, which is slow, runs
    /// only if `context` names a wheel.
    #[track_caller]
    fn job(&self, name: &str, checkout: &str, context: &[(&str, &str)]) -> Output {
        let text = self.workspace.read(&format!("team/.github/workflows/{}-{name}.yml", self.name));
        assert!(!text.contains("vars."), "any collaborator can change a variable");
        let workflow = serde_saphyr::from_str::<Value>(&text).unwrap();
        let job = &workflow["jobs"][name];
        let steps = job["steps"].as_array().unwrap();
        let context: BTreeMap<_, _> = context.iter().copied().collect();
        let runner = unique("runner-");
        let (clone, depth) =
            (format!("{runner}/work"), if steps[0]["with"]["fetch-depth"] == 0 { "" } else { "--depth 1" });
        let prepare = format!("git clone -q {depth} file://$PWD/origin.git {clone}; cd {clone}; {checkout}");
        let commit = self.shell(".", &format!("{prepare}; mkdir ../temp; touch ../env ../path; git rev-parse HEAD"));
        let folder = format!("{clone}/{}", job["defaults"]["run"]["working-directory"].as_str().unwrap());
        let mut last = None;
        for step in &steps[1..] {
            let script = step["run"].as_str().unwrap();
            assert!(!script.contains("${{"), "an expression in a script would let its value run");
            if step["name"] == "Install semroute" && !context.contains_key("env.SEMROUTE_WHEEL") {
                continue;
            }
            let added = self.workspace.read(&format!("{runner}/path")).replace('\n', ":");
            let mut bash = self.bash(&folder, &format!("PATH={added}$PATH\n{script}"));
            let places =
                [("GITHUB_WORKSPACE", "work"), ("RUNNER_TEMP", "temp"), ("GITHUB_ENV", "env"), ("GITHUB_PATH", "path")];
            bash.envs(places.map(|(variable, place)| (variable, self.workspace.path(&format!("{runner}/{place}")))));
            bash.env("GITHUB_STEP_SUMMARY", self.workspace.path("summary"));
            bash.envs([("GITHUB_SHA", &*commit), ("GITHUB_REF", "refs/heads/trunk")]);
            bash.envs(context.iter().filter(|(name, _)| name.starts_with("ACTIONS_")));
            bash.envs(self.workspace.read(&format!("{runner}/env")).lines().filter_map(|line| line.split_once('=')));
            for (variable, written) in workflow["env"].as_object().unwrap() {
                bash.env(variable, context.get(&*format!("env.{variable}")).unwrap_or(&written.as_str().unwrap()));
            }
            for (variable, value) in [job, step].into_iter().filter_map(|part| part["env"].as_object()).flatten() {
                let value = value.as_str().unwrap();
                let expression = value.strip_prefix("${{ ").and_then(|rest| rest.strip_suffix(" }}"));
                bash.env(variable, expression.map_or(value, |expression| context.get(expression).unwrap_or(&"")));
            }
            let output = run(&mut bash);
            let mut secrets =
                context.iter().filter(|(name, _)| name.starts_with("secrets.")).flat_map(|(_, text)| text.lines());
            assert!(!secrets.any(|secret| output.stdout.contains(secret) || output.stderr.contains(secret)));
            if !last.insert(output).status.success() {
                break;
            }
        }
        last.unwrap()
    }
}

#[test]
fn the_workflows_go_to_the_root_of_the_repository_and_overwrite_nothing() {
    let workspace = Workspace::new();
    workspace.write("repo/.git", "gitdir: elsewhere");
    workspace.run(&["init", "repo/teams/shop"]);
    let key = workspace.read("repo/teams/shop/board.key");
    let add = ["init", "repo/teams/shop", "--ci", "github", "--json"];
    workspace.fail(&[&add[..], &["--pack", "storage"]].concat()).expect_text("catalog is there already");
    let [public, renamed] = ["board", "prod"].map(|name| workspace.path(&format!("repo/teams/shop/{name}.pub")));
    std::fs::rename(&public, &renamed).unwrap();
    workspace.fail(&add).expect_text("believe the keys `board*.pub`");
    std::fs::rename(&renamed, &public).unwrap();
    let added = workspace.run(&add).json().remove(0);
    let files = ["check", "sign"].map(|job| format!("repo/.github/workflows/semroute-teams-shop-{job}.yml"));
    assert_eq!(added["workflows"], json!(files.each_ref().map(|file| workspace.path(file).canonicalize().unwrap())));
    assert_eq!((&added["files"], workspace.read("repo/teams/shop/board.key")), (&json!([]), key));

    std::fs::remove_file(workspace.path(&files[0])).unwrap();
    workspace.write(&files[1], "mine");
    workspace.fail(&add).expect_text("sign.yml is there already");
    for (folder, message) in
        [("repo/teams-shop", "is there already"), ("repo/${{ github.token }}", "cannot name the folder")]
    {
        workspace.fail(&["init", folder, "--ci", "github"]).expect_text(message);
        assert!(!workspace.path(folder).exists());
    }
    assert!(!workspace.path(&files[0]).exists() && workspace.read(&files[1]) == "mine");
}

#[test]
#[ignore = "needs actionlint: run scripts/test"]
fn actionlint_passes_the_workflows() {
    let workspace = Workspace::new();
    run_page(&workspace, "docs/ci.md", &[]);
    workspace.write("shop/.git/HEAD", "");
    workspace.run(&["init", "shop/teams/café 2", "--ci", "github"]);
    let files: Vec<_> =
        workspace.path("shop/.github/workflows").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 4);
    run(Command::new(setting("ACTIONLINT")).args(files).current_dir(workspace.path("shop"))).expect_status(0);
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn the_check_passes_a_harmless_pull_request_and_stops_a_breaking_one() {
    let repository = Repository::new("teams/café 2", "semroute-teams-café-2");
    repository.pull_request("true", &[]).expect_status(0).expect_text("semroute.yaml: ok");
    repository.shell("team", "git push -q origin change:trunk");

    for source in ["", "semroute", "file:///x.whl", "file:///x.whl#sha256="] {
        let output = repository.job("check", "true", &[("env.SEMROUTE_WHEEL", source)]);
        output.expect_status(1).expect_text("Set SEMROUTE_WHEEL in this workflow");
    }
    // The wheel's program marks that it has run, and is far smaller than semroute.
    let workspace = &repository.workspace;
    let program = format!("#!/bin/sh\ntouch ~/installed\nexec {} \"$@\"\n", env!("CARGO_BIN_EXE_semroute"));
    workspace.write("wheel/semroute-0.1.0.data/scripts/semroute", &program);
    workspace
        .write("wheel/semroute-0.1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: semroute\nVersion: 0.1.0\n");
    workspace.write("wheel/semroute-0.1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n");
    workspace.write("wheel/semroute-0.1.0.dist-info/RECORD", "");
    let pack = format!("chmod +x */scripts/*; python3 -m zipfile -c ../{WHEEL} *; sha256sum ../{WHEEL} | cut -c-64");
    let url = format!("file://{}#sha256={}", workspace.path(WHEEL).display(), repository.shell("wheel", &pack));
    let relabel = "sed -i 's/{en: order placed}/{en: order made}/' catalog/concepts.yaml";
    repository.pull_request(relabel, &[("env.SEMROUTE_WHEEL", &url)]).expect_status(0);
    assert!(workspace.path("installed").exists() && workspace.read("summary").contains("order made"));

    let silence = "echo 'mappings: [{id: noise, ignore: true, match: {type: ping}}]' >catalog/noise.yaml";
    repository.pull_request(silence, &[(INTENDED, "false")]).expect_status(1).expect_text("fails `--fail-on meaning`");
    repository.pull_request(silence, &[(INTENDED, "true")]).expect_status(0);
    for (change, message) in [
        ("sed -i 's/scale: -2/scale: -3/' catalog/mappings.yaml", "a till's cents become an amount"),
        ("sed -i 's/committed to buying/looked/' catalog/concepts.yaml", "a stable concept keeps its meaning"),
        ("sed -i 's/property.orderId/property.absent/' semroute.yaml", "has no such property"),
    ] {
        repository.pull_request(change, &[(INTENDED, "true")]).expect_status(1).expect_text(message);
    }

    let guarded = r"semroute keygen board-2
        sed -i 's/keys: .*/keys: [board.pub, board-2.pub]\n    threshold: 2\n    heartbeat: {file: catalog.heartbeat.json}/' semroute.yaml";
    repository.pull_request(guarded, &[]).expect_status(0);
    repository.commit("trunk", "echo 'mappings: 7' >catalog/broken.yaml");
    repository.pull_request("rm catalog/broken.yaml", &[]).expect_status(1).expect_text("nothing is compared");
    repository.commit("trunk", "rm catalog/broken.yaml");

    // A promise that only the published snapshot holds.
    let cart = "{id: shop:entity/cart, kind: entity, status: stable, labels: {en: cart}, definition: {en: Goods.}}";
    repository.commit("trunk", &format!("echo 'concepts: [{cart}]' >catalog/cart.yaml"));
    let key = workspace.read("team/teams/café 2/board.key");
    repository.sign(&[("secrets.SEMROUTE_SIGNING_KEY", &key), ("inputs.start", "true")]).expect_status(0);
    repository
        .pull_request("rm catalog/cart.yaml", &[(INTENDED, "true")])
        .expect_status(1)
        .expect_text("would be dropped");
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn the_signing_job_keeps_one_series_and_publishes_only_what_verifies() {
    let repository = Repository::new(".", "semroute");
    let workspace = &repository.workspace;
    let first = repository.commit("trunk", "true");
    let (key, start) = (workspace.read("team/board.key"), ("inputs.start", "true"));
    let key = ("secrets.SEMROUTE_SIGNING_KEY", key.trim());
    repository.sign(&[key]).expect_status(1).expect_text("There is no branch semroute-signed");
    repository.sign(&[start]).expect_status(1).expect_text("the secret SEMROUTE_SIGNING_KEY");
    repository.sign(&[key, start]).expect_status(0);
    assert_eq!(repository.shell("origin.git", "git ls-tree --name-only semroute-signed").lines().count(), 2);
    repository.sign(&[key, start]).expect_status(1).expect_text("The branch semroute-signed exists");
    assert_eq!(repository.sequences(), [2, 2]);

    let digest = repository.published("snapshot")["digest"].take();
    repository.commit("trunk", "sed -i 's/{en: order placed}/{en: order made}/' catalog/concepts.yaml");
    repository.sign(&[key]).expect_status(0);
    let old_run = format!("git fetch -q --unshallow; git checkout -q {first}");
    repository.job("sign", &old_run, &[key]).expect_status(0);
    assert_ne!(repository.published("snapshot")["digest"], digest);
    assert_eq!(repository.sequences(), [3, 4]);

    repository.commit("trunk", "echo 'mappings: 7' >catalog/broken.yaml");
    let reason = "--force \"$(touch ~/ran)\" `touch ~/ran`";
    let revoke = [key, ("inputs.revoke", "web-order-created till-sale-confirmed"), ("inputs.reason", reason)];
    repository.sign(&revoke).expect_status(1).expect_text("the catalog could not be signed");
    repository.commit("trunk", "rm catalog/broken.yaml");
    repository
        .sign(&[key, ("inputs.reinstate", "web-order-created"), ("inputs.reason", "a false alarm")])
        .expect_status(0);
    assert_eq!(
        repository.published("revocations")["revoked"],
        json!([{"id": "till-sale-confirmed", "reason": reason}])
    );
    assert!(!workspace.path("ran").exists());

    // A router, with the config that the manual gives.
    let router = r#"git clone -q -b semroute-signed ../origin.git ../signed
        sed -E 's#(snapshot|revocations): #&${SIGNED:-.}/#' semroute.yaml >router.yaml; semroute check router.yaml
        SIGNED=../signed semroute -c router.yaml explain catalog/samples/web-order.json; rm router.yaml"#;
    assert!(repository.shell("team", router).contains("orders.placed"));

    workspace.run(&["keygen", "stranger"]);
    let stranger = workspace.read("stranger.key");
    repository.sign(&[("secrets.SEMROUTE_SIGNING_KEY", &stranger)]).expect_status(1).expect_text("signature_invalid");
    assert_eq!(repository.sequences(), [4, 6]);

    // Another run publishes while this one signs.
    let race = "sh -c 'cd ~/signed; git commit -q --allow-empty -m Other; git push -q; \
                [ $0 = public ] && exec cat ~/team/board.pub; exec openssl pkeyutl -sign -rawin -inkey ~/team/board.key -in $1'";
    repository.sign(&[("env.SEMROUTE_SIGNERS", race)]).expect_status(1).expect_text("[rejected]");
    assert_eq!(repository.sequences(), [4, 6]);

    let forge = "semroute revoke catalog.snapshot.json --reinstate till-sale-confirmed --key ../stranger.key \
                 --out catalog.revocations.json; git commit -qam Forged; git push -q";
    repository.shell("signed", forge);
    repository.sign(&[key]).expect_status(1).expect_text("signature_invalid");
    assert_eq!(repository.sequences(), [4, 7]);
}

#[test]
#[ignore = "needs Python and Vault: run scripts/test"]
fn the_signing_job_moves_to_vault_and_logs_in_with_its_oidc_token() {
    let (repository, vault) = (Repository::new(".", "semroute"), Vault::start());
    vault.make_key("transit");
    let issuer = PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap();
    let public = String::from_utf8(issuer.public_key_to_pem().unwrap()).unwrap();
    vault.call("sys/auth/jwt", json!({"type": "jwt"}));
    vault.call("auth/jwt/config", json!({"jwt_validation_pubkeys": [public]}));
    let role = json!({
        "role_type": "jwt", "user_claim": "repository", "bound_audiences": ["semroute"], "token_policies": ["signer"],
        "bound_claims": {"environment": "semroute-signing"},
    });
    vault.call("auth/jwt/role/shop", role);
    let github = StandIn::start(move |request| {
        if request.header_text("authorization") != Some("Bearer of-the-job") {
            return Response::new(401, "");
        }
        let (audience, now) = (request.url.rsplit("&audience=").next(), jiff::Timestamp::now().as_second());
        let claims =
            json!({"aud": audience, "iat": now, "repository": "example/shop", "environment": "semroute-signing"});
        let head =
            [json!({"alg": "RS256"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = Signer::new(MessageDigest::sha256(), &issuer).unwrap().sign_oneshot_to_vec(head.as_bytes());
        Response::json(200, json!({"value": format!("{head}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.unwrap()))}))
    });

    let (token, key) = (vault.token("signer", "1h"), repository.workspace.read("team/board.key"));
    let fetch =
        format!("VAULT_ADDR={} VAULT_TOKEN={token} semroute keygen board-vault --signer vault:board", vault.url);
    let with_both = repository.commit("trunk", &fetch);
    let signer = [("env.VAULT_ADDR", &*vault.url), ("env.SEMROUTE_SIGNERS", "vault:board@1\r\n\r\n")];
    let both = [("inputs.start", "true"), ("secrets.SEMROUTE_SIGNING_KEY", &key), ("secrets.VAULT_TOKEN", &token)];
    repository.sign(&[&signer[..], &both].concat()).expect_status(0);

    repository.commit("trunk", "rm board.pub");
    let url = github.url("/token?api-version=2.0");
    let as_role = |role| {
        let runner = [("ACTIONS_ID_TOKEN_REQUEST_URL", &*url), ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "of-the-job")];
        [&signer[..], &runner, &[("env.SEMROUTE_VAULT_ROLE", role)]].concat()
    };
    assert!(!repository.sign(&as_role("absent")).expect_text("Vault refuses the login").status.success());
    let old_run = format!("git fetch -q --unshallow; git checkout -q {with_both}");
    repository.job("sign", &old_run, &as_role("shop")).expect_status(1).expect_text("The public keys have changed");
    repository.sign(&as_role("shop")).expect_status(0);
    assert_eq!(repository.sequences(), [3, 3]);
}
