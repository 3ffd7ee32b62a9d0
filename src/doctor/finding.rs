//! What one check has found.

use serde::Serialize;

use crate::{catalog::Diagnostic, kafka};

/// In the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Config,
    Snapshot,
    Login,
    Topic,
    Acl,
    Offsets,
    Registry,
    Trigger,
    Provider,
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// It cannot be told without writing, or without something that has failed.
    Unchecked,
    Warning,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub subject: String,
    pub result: Verdict,
    pub detail: String,
    pub remedy: Option<String>,
}

/// One check of one thing, which makes its findings.
#[derive(Clone)]
pub struct Subject(Check, String);

impl Check {
    pub fn of(self, subject: impl Into<String>) -> Subject {
        Subject(self, subject.into())
    }
}

impl Subject {
    fn finding(&self, result: Verdict, detail: String) -> Finding {
        Finding { check: self.0, subject: self.1.clone(), result, detail, remedy: None }
    }

    pub fn ok(&self, detail: impl Into<String>) -> Finding {
        self.finding(Verdict::Ok, detail.into())
    }

    pub fn unchecked(&self, why: impl Into<String>) -> Finding {
        self.finding(Verdict::Unchecked, why.into())
    }

    pub fn warning(&self, cause: impl Into<String>) -> Finding {
        self.finding(Verdict::Warning, cause.into())
    }

    pub fn failed(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Finding {
        self.finding(Verdict::Failed, cause.into()).mended_by(remedy)
    }

    /// A Kafka error's last sentences say what to do, where it has several.
    pub fn refused(&self, error: &kafka::Error) -> Finding {
        let mut finding = self.finding(Verdict::Failed, error.message.clone());
        if let Some((cause, remedy)) = error.message.split_once(". ") {
            let remedy = remedy.strip_prefix("To mend it, ").unwrap_or(remedy);
            (finding.detail, finding.remedy) = (cause.to_owned(), Some(remedy.to_owned()));
        }
        finding
    }
}

impl Finding {
    pub fn mended_by(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn of_diagnostic(check: Check, diagnostic: Diagnostic) -> Self {
        let result = if diagnostic.is_error() { Verdict::Failed } else { Verdict::Warning };
        let subject = diagnostic.line.map_or(diagnostic.file.clone(), |line| format!("{}:{line}", diagnostic.file));
        Self { check, subject, result, detail: diagnostic.message, remedy: diagnostic.help }
    }
}
