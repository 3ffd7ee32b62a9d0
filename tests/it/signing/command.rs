//! `--signer COMMAND`.

use std::path::Path;

use super::{HEARTBEAT, assert_signs_as};
use crate::support::{Workspace, eventually};
use crate::trust::forge::*;

/// A signer that runs these scripts for its two requests. `$2` is the file to sign.
fn signer(public: &str, sign: &str) -> String {
    let script = format!("if [ $1 = public ]; then {public}; else {sign}; fi");
    shlex::try_join(["sh", "-c", &script, "pin-4711"]).unwrap()
}

const PUBLIC: &str = "cat board.pub";
const SIGN: &str = "openssl pkeyutl -sign -rawin -inkey board.key -in $2";

#[test]
fn a_command_signs_as_its_key_does() {
    let workspace = Workspace::orders();
    // As a talkative Windows tool prints.
    let untidy = signer(
        r"printf '\357\273\277'; sed 's/$/\r/' board.pub",
        &format!(r"{SIGN} | base64 | sed 's/$/\r/'; head -c 300000 /dev/zero >&2"),
    );
    for signer in [signer(PUBLIC, SIGN), untidy] {
        assert_signs_as(&workspace, "board", |words| {
            let output = workspace.try_run(&[words, &["--signer", &signer]].concat());
            assert_eq!(output.stderr, "");
            output
        });
    }
    assert_eq!(fate(&workspace), "routed placed");

    // An agent stays behind, and holds the pipes until the workspace is gone.
    let with_agent = signer(PUBLIC, &format!("{SIGN}; (while [ -e \"$PWD/board.pub\" ]; do sleep 0.2; done) & true"));
    workspace.run(&["sign", "catalog", "--out", SNAPSHOT, "--signer", &with_agent]);
}

#[test]
fn keys_and_signers_mix_and_a_key_that_is_new_is_told_of() {
    let workspace = Workspace::orders();
    for name in ["second", "third"] {
        workspace.run(&["keygen", name]);
    }
    let [second, third] = ["second", "third"].map(|name| signer(PUBLIC, SIGN).replace("board", name));
    workspace.run(&["keygen", "fetched", "--signer", &second]);
    assert_eq!(workspace.read("fetched.pub"), workspace.read("second.pub"));
    assert!(!workspace.path("fetched.key").exists());
    workspace.fail(&["keygen", "fetched", "--signer", &third]).expect_text("never overwritten");

    workspace.edit("semroute.yaml", "[board.pub]", "[board.pub, fetched.pub, third.pub]\n    threshold: 3");
    let keys = ["--signer", &second, "--key", "board.key", "--signer", &third, "--signer", &second];
    let sign = [&["sign", "catalog", "--out", SNAPSHOT], &keys[..]].concat();
    let strictly = [&sign[..], &["--deny-warnings"]].concat();
    workspace.fail(&strictly).expect_text("has not signed messaging.snapshot.json");
    workspace.run(&sign).expect_text("see that routers list it");
    workspace.run(&strictly);
    workspace.run(&[&["revoke", SNAPSHOT, "--out", LIST], &keys[..]].concat()).expect_text("see that routers list it");
    assert_eq!(read_json(&workspace, LIST)["signatures"].as_array().unwrap().len(), 3);
    assert_eq!(fate(&workspace), "routed placed");
    semroute(&workspace, "cosign any.json").expect_status(2);
}

#[test]
fn a_signer_that_misbehaves_is_named_and_changes_no_file() {
    let workspace = Workspace::orders();
    workspace.run(&["keygen", "other"]);
    workspace.run(&["heartbeat", SNAPSHOT, "--key", "board.key", "--out", HEARTBEAT]);
    let files = || [SNAPSHOT, LIST, HEARTBEAT].map(|file| workspace.read(file));
    let (before, secret) = (files(), workspace.read("board.key").lines().nth(1).unwrap().to_owned());
    let fails = |command: &[&str], signer: &str, message: &str| {
        let output =
            workspace.fail(&[command, &["--key", "board.key", "--signer", signer]].concat()).expect_text(message);
        assert!(output.stderr.len() < 6000 && !output.stderr.contains("4711") && !output.stderr.contains(&secret));
        assert_eq!(files(), before);
    };
    let other = |sign| signer("cat other.pub", sign);
    let sign = ["sign", "catalog", "--out", SNAPSHOT];
    for (signer, message) in [
        (String::new(), "`--signer` is empty"),
        ("sh 'pin-4711".into(), "a quote that is not closed"),
        ("./absent".into(), "the signer `./absent`: asked for its public key: it cannot be started"),
        ("./board.pub".into(), "a script has to be executable and begin with `#!`"),
        (signer("true", SIGN), "it is no public key"),
        (signer("cat board.key", SIGN), "it is a private key"),
        (signer("openssl genpkey -algorithm ed448 | openssl pkey -pubout", SIGN), "another algorithm than Ed25519"),
        (other("printf 'card\\033[2J\\nlocked' >&2; exit 3"), r"(exit status: 3), and has said: card\u{1b}[2J locked"),
        (other("kill -9 $$"), "SIGKILL"),
        (other("true"), "has 0 bytes, and an Ed25519 signature has 64"),
        (other("cat board.key"), "and an Ed25519 signature has 64"),
        (other("head -c 64 /dev/zero"), "does not verify"),
        (other("exec yes"), "it has printed more than 64 KiB"),
    ] {
        fails(&sign, &signer, message);
    }
    for command in [
        &sign[..],
        &["revoke", SNAPSHOT, "--out", LIST],
        &["cosign", SNAPSHOT],
        &["cosign", LIST],
        &["heartbeat", SNAPSHOT, "--out", HEARTBEAT],
    ] {
        fails(command, &other(SIGN), "the signer `sh …`: its signature does not verify");
    }
    for hang in ["exec sleep 100", "exec yes >&2"] {
        let signer = signer(&format!("echo $$ >pid; {hang}"), SIGN);
        fails(&[&sign[..], &["--signer-timeout", "1s"]].concat(), &signer, "it has not answered within 1s");
        let program = Path::new("/proc").join(workspace.read("pid").trim()).join("exe");
        eventually("the signer to be killed", || program.read_link().is_err());
    }

    workspace.edit(SNAPSHOT, "order.placed", "order.quoted");
    workspace.fail(&["cosign", SNAPSHOT, "--signer", &other("touch asked")]).expect_text("(digest_mismatch)");
    assert!(!workspace.path("asked").exists(), "no key is asked to vouch for altered content");
}
