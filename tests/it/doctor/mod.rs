//! `semroute doctor`.

mod kafka;
mod servers;

use std::{collections::BTreeMap, path::Path};

use serde_json::Value;

use crate::support::{Workspace, run};

/// What `doctor --json` has printed.
struct Report(Vec<Value>);

impl Report {
    /// Its exit status and its last line have to agree with its findings.
    #[track_caller]
    fn of(workspace: &Workspace, arguments: &[&str]) -> Self {
        let output = run(&mut workspace.command(&[&["doctor", "--json"], arguments].concat()));
        let mut findings = output.json();
        let (summary, report) = (findings.pop().unwrap_or_else(|| panic!("{}", output.stderr)), Self(findings));
        let failed = report.with_result("failed").len();
        assert_eq!((&summary["ok"], &summary["failed"]), (&(failed == 0).into(), &failed.into()));
        assert!(!output.stdout.contains("hunter2") && !output.stderr.contains("hunter2"), "{}", output.stdout);
        output.expect_status((failed > 0).into());
        report
    }

    /// Each as `CHECK SUBJECT: DETAIL REMEDY`.
    fn with_result(&self, result: &str) -> Vec<String> {
        let line = |finding: &Value| {
            let [check, subject, detail, remedy] =
                ["check", "subject", "detail", "remedy"].map(|key| finding[key].as_str().unwrap_or_default());
            format!("{check} {subject}: {detail} {remedy}")
        };
        self.0.iter().filter(|finding| finding["result"] == result).map(line).collect()
    }

    /// `about` is `CHECK SUBJECT`.
    #[track_caller]
    fn expect(&self, result: &str, about: &str, words: &str) -> &Self {
        let is_it = |line: &String| line.starts_with(&format!("{about}: ")) && line.contains(words);
        let all: Vec<_> = self.0.iter().map(Value::to_string).collect();
        assert!(self.with_result(result).iter().any(is_it), "no {result} {about}: {words}\n{}", all.join("\n"));
        self
    }

    #[track_caller]
    fn expect_failures(&self, count: usize) -> &Self {
        assert_eq!(self.with_result("failed").len(), count, "{:#?}", self.with_result("failed"));
        self
    }
}

/// Every file and folder below, with the size of each file.
fn listing(folder: &Path) -> BTreeMap<String, u64> {
    let paths = glob::glob(&format!("{}/**/*", folder.display())).unwrap().flatten();
    paths
        .map(|path| {
            (
                path.display().to_string(),
                path.metadata().ok().filter(|file| file.is_file()).map_or(0, |file| file.len()),
            )
        })
        .collect()
}
