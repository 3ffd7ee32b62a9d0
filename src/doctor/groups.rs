//! The rights on consumer groups, and whether the router's group can go on from its offsets.

use super::{
    Check, Clusters, Exam, Finding, Jobs,
    clusters::{section, sides},
    rights::{self, Need},
};
use crate::{
    config::{Config, Side},
    kafka::{self, Admin, BEGINNING, GroupOffsets, Kind},
    offsets::{Bounds, KnownOffsets, OffsetOwner},
};

pub fn check(exam: &Exam, clusters: &Clusters) -> Jobs {
    let source = clusters.admin(Side::Source);
    let (needs, mut jobs) = (rights::on_groups(&exam.config, source.map(Admin::cluster_id)), Jobs::new());
    for (side, admin) in sides(&exam.config).filter_map(|side| Some((side, clusters.admin(side)?.clone()))) {
        let needs: Vec<_> = needs.iter().filter(|need| need.side == side).cloned().collect();
        let subject = Check::Acl.of(format!("the groups on {}", section(&exam.config, side)));
        jobs.push(exam.start(subject, move |_| judge_rights(&admin, &needs)));
    }
    if let Some(admin) = source.cloned() {
        let subject = Check::Offsets.of(&exam.config.group);
        jobs.push(exam.start(subject.clone(), move |exam| {
            judge_offsets(&exam.config, &admin).unwrap_or_else(|error| vec![subject.unchecked(error.message)])
        }));
    }
    jobs
}

fn judge_rights(admin: &Admin, needs: &[Need]) -> Vec<Finding> {
    let names: Vec<_> = needs.iter().map(|need| need.name.as_str()).collect();
    let answers =
        admin.rights_on_groups(&names).unwrap_or_else(|error| needs.iter().map(|_| Err(error.clone())).collect());
    let judge = |(need, rights): (&Need, kafka::Result<_>)| match rights {
        Ok(rights) => need.judge("group", &rights),
        Err(error) => vec![Check::Acl.of(format!("group {}", need.name)).unchecked(error.message)],
    };
    needs.iter().zip(answers).flat_map(judge).collect()
}

fn judge_offsets(config: &Config, admin: &Admin) -> kafka::Result<Vec<Finding>> {
    let (inputs, mut partitions) = (super::topics::inputs(config, Some(admin)), Vec::new());
    for topic in &inputs {
        match admin.partitions(topic) {
            // The check of its ACLs tells.
            Err(error) if error.kind == Kind::Denied => {}
            more => partitions.extend(more?),
        }
    }
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let mut offsets = GroupOffsets::new(admin.cluster()).past_transactions();
    let committed = offsets.read(&[(&config.group, &partitions)]).remove(0)?;
    let (bounds, layouts) = (Bounds::of(admin, &partitions)?, admin.layouts(inputs.iter().map(String::as_str))?);
    let (subject, count) = (Check::Offsets.of(&config.group), committed.iter().flatten().count());
    let mut findings = Vec::new();
    for ((partition, committed), bounds) in partitions.iter().zip(committed).zip(bounds) {
        let (topic_id, bounds) = (layouts.id(&partition.topic).cloned(), Some(bounds));
        let known = KnownOffsets { topic_id, committed, bookmark: None, start: BEGINNING, starts_anew: false, bounds };
        if let Err(obstacle) = known.next_offset() {
            findings.push(subject.refused(&OffsetOwner::Inputs.explain(config, partition, obstacle)));
        }
    }
    if findings.is_empty() {
        findings
            .push(subject.ok(format!("it has offsets in {count} of {} partitions, all in range", partitions.len())));
    }
    Ok(findings)
}
