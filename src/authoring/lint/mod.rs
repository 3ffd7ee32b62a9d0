//! What is wrong with a catalog whose records are each well-formed.

mod concepts;
mod encoding;
mod mappings;
mod names;
mod personal;
mod properties;
mod records;

use std::collections::HashMap;

use crate::{
    catalog::{Catalog, Concept, Content, Diagnostic, Site},
    expr::Binding,
    ids::excerpt,
};

/// `elsewhere` holds the concepts that other authorities define.
pub fn lint(catalog: &Catalog, elsewhere: &[&Content]) -> Vec<Diagnostic> {
    let own = catalog.concepts.iter().map(|written| &written.record);
    let all = elsewhere.iter().flat_map(|content| &content.concepts).chain(own);
    let mut lint =
        Lint { catalog, known: all.map(|concept| (concept.id.as_str(), concept)).collect(), found: Vec::new() };
    lint.ids();
    lint.references();
    lint.concepts();
    lint.claims();
    lint.mappings();
    lint.overlaps();
    lint.schemas();
    lint.wrappers();
    lint.capabilities();
    lint.found
}

struct Lint<'c> {
    catalog: &'c Catalog,
    known: HashMap<&'c str, &'c Concept>,
    found: Vec<Diagnostic>,
}

impl Lint<'_> {
    fn error(&mut self, site: &Site, path: &[&str], message: impl Into<String>, help: impl Into<String>) {
        self.found.push(self.catalog.error(site, path, message).help(help));
    }

    fn warn(&mut self, site: &Site, path: &[&str], message: impl Into<String>, help: impl Into<String>) {
        self.found.push(self.catalog.error(site, path, message).help(help).warning());
    }

    fn binding(&mut self, binding: &Binding, site: &Site, path: &[&str]) {
        for (format, help) in binding.useless_time_formats() {
            self.error(site, path, format!("the `time` format `{}` can read no time", excerpt(format)), help);
        }
        binding.likely_slips().into_iter().for_each(|(message, help)| self.warn(site, path, message, help));
    }

    fn short(&self, concept: &str) -> String {
        self.catalog.prefixes.shorten(concept)
    }
}

/// An enum's value as it is written in a catalog.
fn written(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        catalog::{Folder, Source},
        ids::{Invalid, invalid},
    };

    struct NoFiles;

    impl Folder for NoFiles {
        fn has(&self, _: &str) -> bool {
            false
        }

        fn read(&self, path: &str) -> Result<Vec<u8>, Invalid> {
            Err(invalid!("no file {path}"))
        }
    }

    #[test]
    fn a_damaged_catalog_is_reported_within_its_lines_and_never_panics() {
        let blocks = include_str!("../../../docs/catalog.md").split("```yaml\n").skip(1);
        let sound: Vec<char> = blocks.flat_map(|block| block.split("```").next().unwrap().chars()).collect();
        let slips: Vec<char> = "{}[]:,-&*!|>'\"#\t\r\n 0.é語\u{a0}\u{1b}\u{feff}".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut reported = 0;
        for _ in 0..400 {
            let mut text = sound.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len() - 9);
                text.splice(at..at + random.usize(..9), random.choice(&slips).copied());
            }
            let text: String = text.into_iter().collect();
            let (catalog, mut found) = Catalog::read("c", vec![Source::new("c/a.yaml", text.as_bytes())], &NoFiles);
            found.extend(lint(&catalog, &[]));
            for one in found {
                assert!(one.line.unwrap_or(1) as usize <= text.split(['\n', '\r']).count() + 1, "{one}");
                assert!(!one.to_string().contains('\u{1b}'), "{one}");
                reported += 1;
            }
        }
        assert!(reported > 200, "{reported}");
    }
}
