//! The exports that give one schema for each concept.

use std::{
    collections::HashMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde_json::json;

use super::{Global, say};
use crate::{
    authoring::exchange::{self, Contract},
    catalog::Content,
    ids::{closest, excerpt},
    policy::{Named, Policy, Route},
    schema::Format,
    store,
    typed::Plan,
};

/// A concept to export, the catalog that defines it, and the route, if that has a schema of its own for it.
pub type Chosen<'c> = (Contract<'c>, &'c Content, Option<&'c Route>);

pub fn in_catalog(catalog: &Content) -> Vec<Chosen<'_>> {
    exchange::contracts(catalog).into_iter().map(|contract| (contract, catalog, None)).collect()
}

/// The concepts that routes write in this format.
pub fn on_routes(policy: &Policy, format: Format) -> anyhow::Result<Vec<Chosen<'_>>> {
    let named = policy.named_by_typed_routes().filter(|named| named.route.format.registered() == Some(format));
    let mut named_by = HashMap::<_, Vec<_>>::new();
    for Named { route, concept, .. } in named {
        let own = concept.record().filter(|record| *route.as_written(record) != **record).map(|_| route);
        let routes = named_by.entry((concept.owner(), &concept.id)).or_default();
        routes.extend(Some(own).filter(|own| !routes.contains(own)));
    }
    ensure!(
        !named_by.is_empty(),
        "no route of this config writes {format}: name a catalog or a snapshot, to export all"
    );
    let mut chosen = Vec::new();
    for (place, authority) in policy.authorities().iter().enumerate() {
        let all = authority.snapshot.iter().flat_map(|snapshot| in_catalog(&snapshot.content));
        for (contract, catalog, _) in all {
            let routes = named_by.get(&(Some(place), &contract.concept.id)).into_iter().flatten();
            chosen.extend(routes.map(|route| (contract.clone(), catalog, *route)));
        }
    }
    Ok(chosen)
}

/// Keeps only the concept with this id, if one is given.
pub fn narrowed(mut chosen: Vec<Chosen<'_>>, id: Option<String>) -> anyhow::Result<Vec<Chosen<'_>>> {
    let Some(id) = id else { return Ok(chosen) };
    let near = closest(&id, chosen.iter().map(|(contract, ..)| contract.concept.id.as_str()))
        .map(|near| format!(": did you mean {near}?"));
    chosen.retain(|(contract, ..)| contract.concept.id.as_str() == id);
    if chosen.is_empty() {
        bail!("there is no event or concept with properties called {}{}", excerpt(&id), near.unwrap_or_default());
    }
    Ok(chosen)
}

fn write_into(folder: &Path, name: &str, text: &str) -> anyhow::Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let path = folder.join(name);
    store::write_atomically(&path, text.as_bytes()).map(|()| path)
}

/// Writes what the format can carry, and then fails if that is not all.
pub fn write_typed(chosen: &[Chosen<'_>], format: Format, out: Option<&Path>, global: &Global) -> anyhow::Result<()> {
    let (mut faults, mut owners) = (Vec::new(), HashMap::new());
    for (Contract { concept, name, .. }, catalog, route) in chosen {
        let written = route.map(|route| route.as_written(concept));
        let Plan { full_name, schema, .. } = match Plan::compile(written.as_deref().unwrap_or(concept), catalog, format)
        {
            Ok(plan) => plan,
            Err(fault) => {
                faults.push(fault.to_string());
                continue;
            }
        };
        // A generator makes a module's name of the file's.
        let file = match format {
            Format::Avro => format!("{name}.avsc"),
            _ => format!("{}.proto", name.replace(['-', '.'], "_")),
        };
        let route = route.map(|route| &route.name);
        let clash = [&full_name, &file]
            .into_iter()
            .find_map(|name| Some((owners.insert((route, name.clone()), &concept.id)?, name)));
        if let Some((other, name)) = clash {
            faults.push(format!("{other} and {} would both be {name}: export each alone, with --concept", concept.id));
            continue;
        }
        // Its record has the name of the whole concept's, so a generator must not be given both.
        let folder = out.map(|folder| route.map_or(folder.to_owned(), |route| folder.join(format!("route-{route}"))));
        let path = folder.map(|folder| write_into(&folder, &file, &schema)).transpose()?;
        let whole = json!({"concept": concept.id, "route": route, "name": full_name, "path": path, "schema": schema});
        match path {
            Some(path) => global.print(&whole, format_args!("{}  {full_name}", path.display()))?,
            None if chosen.len() == 1 => global.print(&whole, schema.trim_end())?,
            None => say!("{whole}")?,
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// `is_bare` prints the very bytes of the schema, and nothing around them.
pub fn write_json(chosen: &[Chosen<'_>], is_bare: bool, out: Option<&Path>, global: &Global) -> anyhow::Result<()> {
    for (contract, ..) in chosen {
        let write = |folder: &Path| {
            write_into(folder, &format!("{}.semantic.json", contract.name), &format!("{:#}\n", contract.sidecar))?;
            write_into(folder, &format!("{}.schema.json", contract.name), &contract.schema)
        };
        let path = out.map(write).transpose()?;
        let (concept, dataschema) = (&contract.concept.id, contract.concept.dataschema());
        let whole = json!({"concept": concept, "dataschema": dataschema, "path": path, "schema": contract.concept.payload_schema()});
        match path {
            Some(path) => global.print(&whole, format_args!("{}  {dataschema}", path.display()))?,
            None if is_bare => std::io::stdout().write_all(contract.schema.as_bytes())?,
            None => say!("{whole}")?,
        }
    }
    Ok(std::io::stdout().flush()?)
}
