//! The crate's list of files, and the release workflow. `scripts/installs` does the installs themselves.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use super::{each, read, text};
use crate::support::*;

const WORKFLOW: &str = ".github/workflows/release.yml";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return vec![path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()))];
    };
    entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect()
}

/// The files that a source file includes outside its tests. A `concat!` counts for the whole folder that it starts with.
fn included_by(file: &Path, includes: &Regex, tests: &Regex) -> Vec<PathBuf> {
    let source = std::fs::read_to_string(file).unwrap();
    let source = tests.replace_all(&source, "");
    let paths = includes.captures_iter(&source).map(|found| match found[1].strip_prefix("$CARGO_MANIFEST_DIR/") {
        Some(path) => repository(path),
        None if found[0].contains("CARGO_MANIFEST_DIR") => repository(found[1].trim_start_matches('/')),
        None => file.with_file_name(&found[1]),
    });
    paths.flat_map(|path| files_in(&path)).collect()
}

#[test]
fn the_crate_has_every_file_that_the_binary_is_built_from_and_no_tests() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["package", "--list", "--allow-dirty", "--offline", "--locked"]).current_dir(repository(""));
    let listed = run(&mut cargo).expect_status(0).stdout;
    assert!(!listed.lines().any(|path| path.starts_with("tests/") || path.starts_with("benches/")), "{listed}");
    let packaged: BTreeSet<_> = listed.lines().filter_map(|path| repository(path).canonicalize().ok()).collect();

    let includes = r#"(?:include(?:_\w+)?!\(\s*(?:concat!\(\s*(?:env!\("\w+"\),\s*)?)?|#\[path = )"([^"]*)""#;
    // What `#[cfg(test)]` stands before: a module to its closing brace, or one in a file of its own.
    let tests = r"(?ms)^#\[cfg\(test\)\]\n(?:#\[[^\n]*\n)*(?:pub\S* )?mod \w+(?:;| \{.*?^\})";
    let [includes, tests] = [includes, tests].map(|pattern| Regex::new(pattern).unwrap());
    let source = repository("src").canonicalize().unwrap();
    let is_code = |file: &PathBuf| {
        let within = file.strip_prefix(&source).unwrap().to_str().unwrap();
        within.ends_with(".rs") && !within.contains("tests")
    };
    let code: Vec<_> = files_in(&source).into_iter().filter(is_code).collect();
    let included: Vec<_> = code.iter().flat_map(|file| included_by(file, &includes, &tests)).collect();
    for known in ["mappings/starter/catalog.yaml", "src/http/console/index.html"] {
        assert!(included.iter().any(|file| file.ends_with(known)), "{known} was not found to be included");
    }
    let build = ["build.rs", "Cargo.lock"].map(|file| repository(file).canonicalize().unwrap());
    let missing: Vec<_> = code.iter().chain(&included).chain(&build).filter(|file| !packaged.contains(*file)).collect();
    assert!(missing.is_empty(), "`include` in Cargo.toml lacks {missing:?}");
}

#[test]
fn the_smoke_test_passes_semroute_and_no_program_that_merely_succeeds() {
    let smoke = |program| run(Command::new(repository("scripts/smoke")).arg(program));
    smoke(env!("CARGO_BIN_EXE_semroute")).expect_status(0);
    smoke("true").expect_status(1).expect_text("did not print");
}

/// Runs the scripts of one job as a runner would, in a folder that has the files of the repository which they read.
fn run_job(workspace: &Workspace, job: &Value, variables: &[(&str, &str)]) -> Output {
    let script: String = each(&job["steps"]).filter_map(|step| step["run"].as_str()).collect();
    let helm = PathBuf::from(setting("HELM"));
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", &script]).current_dir(workspace.dir()).envs(variables.iter().copied());
    bash.env("PATH", format!("{}:{}", helm.parent().unwrap().display(), std::env::var("PATH").unwrap()));
    run(bash.env("RUNNER_TEMP", workspace.dir()).env("GITHUB_OUTPUT", workspace.path("output")))
}

#[test]
#[ignore = "needs actionlint, Helm: run scripts/test"]
fn the_release_workflow_passes_actionlint_checks_its_tag_and_packs_the_chart() {
    run(Command::new(setting("ACTIONLINT")).arg(WORKFLOW).current_dir(repository(""))).expect_status(0);
    let workflow: Value = serde_saphyr::from_str(&read(WORKFLOW)).unwrap();
    let jobs = workflow["jobs"].as_object().unwrap();
    let writers = jobs.iter().filter(|(_, job)| job["permissions"].to_string().contains("write"));
    assert_eq!(writers.map(|(name, _)| name).collect::<Vec<_>>(), ["publish"]);
    assert_eq!(each(&jobs["publish"]["needs"]).count(), jobs.len() - 1, "nothing is published unless all has passed");
    let toolchain = each(&jobs["binary"]["steps"]).find_map(|step| step["with"].get("rust-toolchain")).unwrap();
    assert_eq!(text(toolchain), env!("CARGO_PKG_RUST_VERSION"));

    let workspace = Workspace::new();
    for path in ["Cargo.toml", "deploy", "mappings"] {
        symlink(repository(path), workspace.path(path)).unwrap();
    }
    let tag = |name: &str| {
        run_job(&workspace, &jobs["version"], &[("GITHUB_REF_NAME", name), ("GITHUB_REPOSITORY_OWNER", "Example")])
    };
    tag("v99.0.0").expect_status(1).expect_text("The tag is v99.0.0");
    tag(&format!("v{VERSION}")).expect_status(0);
    assert_eq!(workspace.read("output"), format!("version={VERSION}\nregistry=ghcr.io/example\n"));

    let packed = run_job(&workspace, &jobs["chart"], &[("VERSION", "7.0.0-rc.1"), ("REGISTRY", "ghcr.io/example")]);
    packed.expect_status(0).expect_text("image: \"ghcr.io/example/semroute:7.0.0-rc.1\"");
    assert!(workspace.path("dist/semroute-7.0.0-rc.1.tgz").is_file());
}
