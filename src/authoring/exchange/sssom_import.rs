//! An SSSOM table, as draft links.

use std::collections::{BTreeMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::{
    Draft, relation_of,
    sssom_export::{BUILT_IN, EVENT_TYPE, FORMULA_STARTS},
};
use crate::{
    catalog::{LinkRelation, read_json},
    ids::{Invalid, excerpt, invalid, without_bom},
};

const REQUIRED: [&str; 3] = ["subject_id", "predicate_id", "object_id"];
const LABELS: [&str; 2] = ["subject_label", "object_label"];

/// A row's cells that are not empty, by column.
type Row = BTreeMap<String, String>;

struct Claim {
    from: String,
    relation: LinkRelation,
    to: String,
    row: Row,
}

/// `beside` is the metadata file next to it, which counts if the table has none of its own.
pub fn import_sssom(bytes: &[u8], beside: Option<&[u8]>) -> Result<Draft, Invalid> {
    let text = str::from_utf8(without_bom(bytes))
        .map_err(|error| invalid!("it is not UTF-8 text ({error}): save it as UTF-8"))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let head: Vec<&str> = text
        .split_inclusive('\n')
        .take_while(|line| line.trim_start_matches('"').starts_with('#') || line.trim().is_empty())
        .collect();
    let metadata = metadata(&head, beside)?;
    let mut draft = Draft { authority: metadata["mapping_set_id"].as_str().map(str::to_owned), ..Draft::default() };
    for key in metadata
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .filter(|key| !matches!(key.as_str(), "curie_map" | "mapping_set_id" | "license"))
    {
        draft.notes.add("the set's other metadata is left out", key);
    }

    let body = &text[head.iter().map(|line| line.len()).sum()..];
    let mut table =
        csv::ReaderBuilder::new().delimiter(b'\t').flexible(true).trim(csv::Trim::All).from_reader(body.as_bytes());
    // A `Predicate Modifier` that passed for some other column would turn a denial into a match.
    let columns = table.headers().map_err(Invalid::new)?.iter();
    let columns: Vec<_> = columns.map(|name| name.to_lowercase().replace([' ', '-'], "_")).collect();
    if let Some(missing) = REQUIRED.into_iter().find(|name| !columns.iter().any(|column| column == name)) {
        return Err(invalid!(
            "line {}: the header has no column `{missing}`; columns are separated by tabs",
            head.len() + 1
        ));
    }
    let mut claims = Vec::new();
    for cells in table.records() {
        let cells = cells.map_err(Invalid::new)?;
        let line = format!("line {}", head.len() as u64 + cells.position().map_or(0, csv::Position::line));
        if cells.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
            return Err(invalid!("{line}: it has more cells than the header has columns"));
        }
        let row: Row = columns
            .iter()
            .zip(&cells)
            .filter(|(_, cell)| !cell.is_empty())
            .map(|(column, cell)| (column.to_owned(), live(cell)))
            .collect();
        if !row.is_empty() {
            match read_row(row, &metadata).map_err(|cause| invalid!("{line}: {cause}"))? {
                RowOutcome::Claim(claim) => claims.push(claim),
                RowOutcome::LeftOut(note) => draft.notes.add(note, line),
            }
        }
    }
    add_claims(&mut draft, claims, &metadata);
    Ok(draft)
}

fn metadata(head: &[&str], beside: Option<&[u8]>) -> Result<Value, Invalid> {
    // A spreadsheet pads these lines with tabs, and quotes those that hold a comma or a quote.
    let uncommented = |line: &&str| {
        let line = line.trim_end();
        let line = line
            .strip_prefix('"')
            .map_or(line.to_owned(), |quoted| quoted.strip_suffix('"').unwrap_or(quoted).replace("\"\"", "\""));
        format!("{}\n", line.strip_prefix('#').unwrap_or(&line))
    };
    let own: String = head.iter().map(uncommented).collect();
    let yaml = beside.filter(|_| own.trim().is_empty()).unwrap_or(own.as_bytes());
    read_json("metadata", yaml).map_err(|error| invalid!("its metadata is not YAML:\n{error}"))
}

/// Takes off the apostrophe that keeps a spreadsheet from running a cell.
fn live(cell: &str) -> String {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell).to_owned()
}

fn expand(curie: &str, metadata: &Value) -> Result<String, Invalid> {
    let (prefix, rest) =
        curie.split_once(':').ok_or_else(|| invalid!("`{}` is no CURIE, such as `skos:exactMatch`", excerpt(curie)))?;
    let built_in = BUILT_IN.into_iter().find(|(name, _)| *name == prefix).map(|(_, start)| start);
    let start = built_in.or_else(|| metadata["curie_map"].get(prefix)?.as_str());
    Ok(format!(
        "{}{rest}",
        start.ok_or_else(|| invalid!(
            "the prefix `{}` of `{}` is not in the `curie_map`",
            excerpt(prefix),
            excerpt(curie)
        ))?
    ))
}

enum RowOutcome {
    Claim(Claim),
    /// A catalog cannot carry the row. The note says what kind of row it is.
    LeftOut(String),
}

/// An error spoils the whole file.
fn read_row(mut row: Row, metadata: &Value) -> Result<RowOutcome, Invalid> {
    let is_literal =
        |column: &str| row.get(column).map(String::as_str).or(metadata[column].as_str()) == Some("rdfs literal");
    if is_literal("subject_type") || is_literal("object_type") {
        return Ok(RowOutcome::LeftOut("rows about a literal and no concept are left out".to_owned()));
    }
    let is_denial = match row.remove("predicate_modifier").as_deref() {
        None => false,
        Some("Not") => true,
        Some(other) => {
            return Err(invalid!("the `predicate_modifier` is `{}`, and only `Not` is defined", excerpt(other)));
        }
    };
    let [from, predicate, to] =
        REQUIRED.map(|column| row.remove(column).ok_or_else(|| invalid!("its `{column}` is empty")));
    let (from, predicate, to) = (from?, predicate?, to?);
    if [&from, &to].iter().any(|id| matches!(id.as_str(), "sssom:NoTermFound" | "sssom:NoMapping")) {
        return Ok(RowOutcome::LeftOut("rows that say that there is no match are left out".to_owned()));
    }
    let (from, to) = (expand(&from, metadata)?, expand(&to, metadata)?);
    let relation = match (relation_of(&expand(&predicate, metadata)?), is_denial) {
        (Some(relation), false) => relation,
        (Some(LinkRelation::ExactMatch | LinkRelation::CloseMatch), true) => LinkRelation::Incompatible,
        _ => {
            return Ok(RowOutcome::LeftOut(format!(
                "rows with `{}{}` have no place in a catalog",
                if is_denial { "Not " } else { "" },
                excerpt(&predicate)
            )));
        }
    };
    Ok(if from == to {
        RowOutcome::LeftOut("rows that match a concept with itself are left out".to_owned())
    } else {
        RowOutcome::Claim(Claim { from, relation, to, row })
    })
}

fn add_claims(draft: &mut Draft, claims: Vec<Claim>, metadata: &Value) {
    let denials = claims.iter().filter(|claim| claim.relation == LinkRelation::Incompatible);
    let denied: HashSet<_> =
        denials.flat_map(|Claim { from, to, .. }| [(from.clone(), to.clone()), (to.clone(), from.clone())]).collect();
    let mut seen = HashSet::new();
    for Claim { from, relation, to, mut row } in claims {
        if relation == LinkRelation::ExactMatch && denied.contains(&(from.clone(), to.clone())) {
            draft.notes.add("exact matches that another row denies are left out", format!("{from} and {to}"));
            continue;
        }
        if !seen.insert((from.clone(), relation, to.clone())) {
            draft.notes.add("repeats of a claim are left out", format!("{from} and {to}"));
            continue;
        }
        let (justification, Some(to)) = (row.remove("comment"), draft.concept_id(&to)) else { continue };
        if let (Some(encoded), LinkRelation::ExactMatch | LinkRelation::CloseMatch) =
            (from.strip_prefix(EVENT_TYPE), relation)
        {
            let event_type = percent_decode_str(encoded).decode_utf8_lossy();
            let annotations = row.get("object_label").map(|label| json!({"object_label": label}));
            let mapping = json!({"match": {"type": event_type}, "concept": to, "relation": relation, "justification": justification, "annotations": annotations});
            draft.mapping(&event_type, mapping);
            continue;
        }
        let Some(from) = draft.concept_id(&from) else { continue };
        let (labels, mut provenance): (Map<_, _>, Map<_, _>) = row
            .into_iter()
            .map(|(column, cell)| (column, cell.into()))
            .partition(|(column, _)| LABELS.contains(&&**column));
        provenance.extend(metadata["license"].as_str().map(|license| ("license".to_owned(), license.into())));
        let link = draft.link(None, from, relation, to);
        let unless_empty = |map: Map<_, _>| (!map.is_empty()).then(|| Box::new(map));
        (link.justification, link.annotations, link.provenance) =
            (justification, unless_empty(labels), unless_empty(provenance));
    }
}
