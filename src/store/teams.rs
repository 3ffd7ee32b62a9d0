//! Judges the teams' files against the snapshots, at a start, on a reload and for a command, and keeps their last good
//! texts.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::bail;
use serde_json::json;

use super::load::Candidate;
use crate::{
    catalog::{Diagnostic, Diagnostics},
    config::{Config, LastGood, LastGoodFiles, Surroundings, TeamFile, TriggerConfig},
    ids::excerpt,
    policy::{Policy, Settings},
    telemetry::{
        AuditEvent, Auditor,
        teams::{self, FileStatus},
        trust::TRUST,
    },
};

/// For a refusal that may pass by itself, as when a topic is created.
const RETRY_EVERY: Duration = Duration::from_secs(5);
const FAULTS_LOGGED: usize = 10;

/// What judging takes from the modules above this one. Its calls may block. By default there is no Kafka.
pub trait TeamBackend: Send + Sync {
    fn trigger_fault(&self, _: &TriggerConfig, _: &Config) -> Option<String> {
        None
    }

    fn topic_fault(&self, _topic: &str) -> Option<String> {
        None
    }

    /// What the state topic has.
    fn recall(&self) -> anyhow::Result<LastGoodFiles> {
        Ok(LastGoodFiles::new())
    }

    /// None deletes the record.
    fn keep(&self, _path: &str, _: Option<&LastGood>) {}
}

pub(super) struct Judge<'a> {
    /// None for a command that reads no snapshot.
    pub candidate: Option<&'a Candidate>,
    pub backend: &'a dyn TeamBackend,
    /// These go on with their old targets if a provider's files have gone.
    pub running: &'a [TriggerConfig],
}

impl Surroundings for Judge<'_> {
    fn policy(&self, settings: Settings) -> Option<Policy> {
        let candidate = self.candidate?;
        // A new snapshot that cannot be compiled is about to be refused.
        candidate
            .policy_with(&candidate.after, settings.clone())
            .or_else(|_| candidate.policy_with(&candidate.before, settings))
            .ok()
    }

    fn trigger_fault(&self, trigger: &TriggerConfig, config: &Config) -> Option<String> {
        if self.running.contains(trigger) { None } else { self.backend.trigger_fault(trigger, config) }
    }

    fn topic_fault(&self, topic: &str) -> Option<String> {
        self.backend.topic_fault(topic)
    }
}

impl Judge<'_> {
    /// The state topic is read only if a file is refused, and once for each config.
    pub fn admit_for_command(&self, config: &mut Config) -> anyhow::Result<()> {
        if !config.has_teams() {
            return Ok(());
        }
        let admit = |config: &mut Config| {
            let last_good = config.teams.recalled.clone().and_then(Result::ok).unwrap_or_default();
            config.admit_teams(&last_good, self)
        };
        let admitted = admit(config);
        if config.teams.recalled.is_some() || config.teams.refused().next().is_none() {
            return Ok(admitted?);
        }
        config.teams.recalled = Some(self.backend.recall().map_err(|error| format!("{error:#}")));
        admit(config)?;
        for file in config.teams.refused() {
            let instead = match &config.teams.recalled {
                Some(Err(cause)) => format!("Its routes and triggers are left out, as {cause}"),
                _ => in_force_instead(file),
            };
            tracing::warn!("a file of the team `{}` is refused: {} {instead}", file.team, cause_with_stop(file));
        }
        Ok(())
    }
}

/// For a command that reads no snapshot: gives a refused file's team the routes and triggers that the routers have.
pub fn recall_teams(config: &mut Config, backend: &dyn TeamBackend) -> anyhow::Result<()> {
    Judge { candidate: None, backend, running: &[] }.admit_for_command(config)
}

/// Fails if a route that the routers may have in force is not in this config, which would take it for deleted.
pub fn require_all_teams(config: &Config) -> anyhow::Result<()> {
    for file in config.teams.refused() {
        let why = match &config.teams.recalled {
            Some(Err(cause)) => cause.clone(),
            _ if file.lacks_a_variable => Diagnostics(file.left_out.clone()).briefly(),
            _ => continue,
        };
        bail!(
            "the routes that the team `{}` has in force are not all known, so events could pass them by: {why}",
            file.team
        );
    }
    Ok(())
}

fn cause(file: &TeamFile) -> String {
    briefly(&file.refusal, &file.path)
}

/// Ready for another sentence to follow.
fn cause_with_stop(file: &TeamFile) -> String {
    let cause = cause(file);
    if cause.ends_with('?') { cause } else { cause + "." }
}

/// With a name for the file that stays the same however the config was named.
fn briefly(faults: &[Diagnostic], file: &str) -> String {
    let mut faults = Diagnostics(faults.to_vec());
    faults.0.iter_mut().for_each(|fault| fault.file = file.to_owned());
    faults.briefly()
}

fn in_force_instead(file: &TeamFile) -> String {
    let left_out = briefly(&file.left_out, &file.path);
    match &file.last_good {
        None => "Nothing of it is in force".to_owned(),
        Some(_) if left_out.is_empty() => "Its last good routes and triggers stay in force".to_owned(),
        Some(_) => {
            let dropped = file.dropped.join(", ");
            let dropped = if dropped.is_empty() { "what is wrong".into() } else { excerpt(&dropped) };
            let kept = if file.names.is_empty() {
                "nothing else of it is in force"
            } else {
                "its other routes and triggers stay in force"
            };
            let why = if left_out == cause(file) {
                String::new()
            } else {
                format!(". Its last good text is at fault too: {left_out}")
            };
            format!("So no event reaches {dropped}, and {kept}{why}")
        }
    }
}

/// What a running service remembers of the teams' files.
#[derive(Clone)]
pub(super) struct TeamKeeper {
    backend: Arc<dyn TeamBackend>,
    /// What this instance has in force. It outranks the state topic, where an instance with older files may have written.
    last_good: LastGoodFiles,
    /// What the state topic had at the last look, if it answered.
    recalled: Option<LastGoodFiles>,
    /// The cause of each refusal that has been reported.
    told: BTreeMap<String, String>,
    retry_at: Option<Instant>,
    /// That of the policy under which the files were last judged.
    generation: u64,
}

impl TeamKeeper {
    pub fn new(backend: Arc<dyn TeamBackend>) -> Self {
        let (last_good, told) = Default::default();
        Self { backend, last_good, recalled: None, told, retry_at: None, generation: 0 }
    }

    /// It blocks. `running` is the config in force, and none at the start.
    pub fn admit(&mut self, candidate: &mut Candidate, running: Option<&Config>) -> anyhow::Result<()> {
        if !candidate.config.has_teams() {
            return Ok(());
        }
        let recalled = self.backend.recall();
        self.recalled = recalled.as_ref().ok().cloned();
        let mut known = self.recalled.clone().unwrap_or_default();
        if running.is_none() {
            self.last_good.clone_from(&known);
        }
        known.extend(self.last_good.clone());
        let (mut config, triggers) = (candidate.config.clone(), running.map_or(&[][..], |config| &config.triggers));
        let judge = Judge { candidate: Some(candidate), backend: &*self.backend, running: triggers };
        config.admit_teams(&known, &judge)?;
        if let (None, Err(error), Some(file)) = (running, recalled, config.teams.refused().next()) {
            bail!("{error:#}\nThe team `{}` needs them, as its file is refused: {}", file.team, cause(file));
        }
        // Unlike a typo, this is the instance's own fault: the fleet may have that route in force.
        if let Some(file) = config.teams.refused().find(|file| running.is_none() && file.lacks_a_variable) {
            bail!(
                "events would pass by a route that the team `{}` has in force: {}\nSet that variable, or take it out of the file",
                file.team,
                briefly(&file.left_out, &file.path)
            );
        }
        candidate.config = config;
        Ok(())
    }

    /// Whether a refused file may be sound by now, although no file has changed.
    pub fn is_due(&mut self, generation: u64) -> bool {
        let has_new_policy = std::mem::replace(&mut self.generation, generation) != generation;
        let is_time = self.retry_at.is_some_and(|at| Instant::now() >= at);
        if is_time {
            self.retry_at = Some(Instant::now() + RETRY_EVERY);
        }
        is_time || has_new_policy && !self.told.is_empty()
    }

    /// For the config that has been put in force: keeps its texts on the state topic, and reports its refusals.
    pub fn commit(&mut self, config: &Config, auditor: &Auditor) {
        let now = config.teams.last_good();
        // Only this instance's own changes are written, so that two with different files do not undo each other's.
        let is_lost = |path: &String| self.recalled.as_ref().is_some_and(|all| !all.contains_key(path));
        for (path, text) in now.iter().filter(|(path, text)| self.last_good.get(*path) != Some(text) || is_lost(path)) {
            self.backend.keep(path, Some(text));
        }
        self.last_good.keys().filter(|path| !now.contains_key(*path)).for_each(|path| self.backend.keep(path, None));
        self.last_good = now;
        self.retry_at = config.teams.refused().any(|file| file.may_pass).then(|| Instant::now() + RETRY_EVERY);
        self.report(config, auditor);
    }

    fn report(&mut self, config: &Config, auditor: &Auditor) {
        let (before, mut statuses) = (std::mem::take(&mut self.told), Vec::new());
        for file in &config.teams.files {
            let TeamFile { team, path, .. } = file;
            // The lines that a diagnostic quotes stay in the log.
            let refusal =
                (!file.refusal.is_empty()).then(|| format!("{} {}", cause_with_stop(file), in_force_instead(file)));
            if refusal.is_some() && refusal.as_ref() != before.get(path) {
                let (instead, faults) =
                    (in_force_instead(file), Diagnostics(file.refusal.iter().take(FAULTS_LOGGED).cloned().collect()));
                tracing::error!(team, file = path, "a team's file is refused. {instead}: {faults}");
                TRUST.reloads.with_label_values(&["team", "refused"]).inc();
                let data = json!({"team": team, "file": path});
                auditor.record(AuditEvent {
                    kind: "config.refused",
                    subject: config.folder().join(path).display().to_string(),
                    data,
                });
            }
            self.told.extend(refusal.clone().map(|cause| (path.clone(), cause)));
            statuses.push(FileStatus { team: team.clone(), file: path.clone(), refusal });
        }
        let routes = config.routes.iter().filter_map(|route| Some((&*route.name, &*route.team.as_ref()?.name)));
        let triggers = config.triggers.iter().filter_map(|trigger| Some((&*trigger.name, trigger.team.as_deref()?)));
        teams::publish(statuses, routes.collect(), triggers.collect());
    }
}
