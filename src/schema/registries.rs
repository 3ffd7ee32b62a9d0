use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::{Framing, Question, SchemaRef, Subject, Versions, scalar, source::is_askable, versions::version_number};

/// What the core knows of the configured registries: names, URLs and aliases, framing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registries(pub Vec<Registry>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registry {
    pub name: String,
    /// Its URL and aliases, each without a final slash.
    pub urls: Vec<String>,
    pub framing: Framing,
    /// Equal for two entries that are one registry under two framings.
    pub place: String,
}

impl Registries {
    /// The registry of an input that has this `schemaRegistry`, or of one that has none.
    pub fn for_input(&self, name: Option<&str>) -> Option<usize> {
        match name {
            Some(name) => self.0.iter().position(|registry| registry.name == name),
            None => (self.0.len() == 1).then_some(0),
        }
    }

    pub(super) fn are_one(&self, a: usize, b: usize) -> bool {
        a == b || self.0[a].place == self.0[b].place
    }

    /// The schema that a `dataschema` selects, if it is a URL under a registry. The input's own is tried first.
    pub(super) fn locate(&self, dataschema: &str, own: Option<usize>) -> Option<SchemaRef> {
        own.into_iter().chain(0..self.0.len()).find_map(|registry| {
            let question = self.0[registry].urls.iter().find_map(|url| question_at(path_under(dataschema, url)?))?;
            // Debezium reads the id from four bytes, which are zero under an 8-byte framing.
            let is_blank = matches!(question, Question::Id(0, _)) && self.0[registry].framing.id_bytes() == 8;
            (!is_blank).then_some(SchemaRef { registry, question })
        })
    }
}

/// What follows `base`. Debezium joins all of a registry's URLs with commas, and puts the path after the last.
fn path_under<'u>(url: &'u str, base: &str) -> Option<&'u str> {
    let after = |url: &'u str| {
        let (start, rest) = url.trim().split_at_checked(base.len())?;
        (start.eq_ignore_ascii_case(base) && (rest.is_empty() || rest.starts_with('/'))).then_some(rest)
    };
    after(url).or_else(|| {
        url.split(',').find_map(after)?;
        url.rfind("/schemas/ids/").map(|at| &url[at..])
    })
}

fn question_at(path: &str) -> Option<Question> {
    let path = path.split('#').next()?;
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let steps: smallvec::SmallVec<[&str; 8]> = path.split('/').filter(|step| !step.is_empty()).take(8).collect();
    let (context, steps) = match &steps[..] {
        ["contexts", context, rest @ ..] => (Some(name(context)?), rest),
        all => (None, all),
    };
    match steps {
        ["schemas", "ids", id] | ["schemas", "ids", id, "schema"] => {
            let subject = query.split('&').find_map(|pair| name(pair.strip_prefix("subject=")?));
            let subject = subject.map(|name| Subject { name, versions: Versions::Latest });
            let context = context.as_deref().or_else(|| subject.as_ref()?.context());
            Some(Question::Id(id.parse().ok()?, context.map(Arc::from)))
        }
        ["schemas", "guids", guid] => scalar::parse_uuid(guid).map(Question::Guid),
        ["subjects", subject, "versions", version] | ["subjects", subject, "versions", version, "schema"] => {
            let name = match context {
                Some(context) => format!(":{context}:{}", name(subject)?),
                None => name(subject)?,
            };
            Some(match *version {
                "latest" | "-1" => Question::Versions(Arc::new(Subject { name, versions: Versions::Latest })),
                number => Question::Version(name.into(), version_number(number)?),
            })
        }
        [.., "ids", "globalIds", id] => id.parse().ok().map(Question::GlobalId),
        [.., "ids", "contentIds", id] => id.parse().ok().map(Question::ContentId),
        _ => None,
    }
}

fn name(encoded: &str) -> Option<String> {
    let name = percent_decode_str(encoded).decode_utf8().ok()?;
    is_askable(&name).then(|| name.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_url_under_a_registry_selects_a_schema() {
        let urls = vec!["http://sr:8081".to_owned(), "https://sr.example.com/api".to_owned()];
        let registries = Registries(vec![Registry { urls, ..Default::default() }]);
        let located = |url| registries.locate(url, None).map(|wanted| wanted.to_string());
        for (url, schema) in [
            ("http://sr:8081/schemas/ids/7", "schema id 7"),
            ("HTTP://SR:8081//schemas/ids/7/schema#/x", "schema id 7"),
            ("http://sr:8081,http://spare:8081/schemas/ids/7", "schema id 7"),
            ("http://spare:8081,http://sr:8081/schemas/ids/7", "schema id 7"),
            ("http://sr:8081/schemas/ids/7?subject=%3A.eu%3Aa", "schema id 7 in context .eu"),
            ("https://sr.example.com/api/subjects/a%2Fb/versions/2", "a/b version 2"),
            ("http://sr:8081/contexts/.eu/subjects/a/versions/latest", ":.eu:a version latest"),
            ("http://sr:8081/apis/registry/v2/ids/globalIds/9", "global id 9"),
        ] {
            assert_eq!(located(url).as_deref(), Some(schema), "{url}");
        }
        for url in [
            "http://sr:80810/schemas/ids/7",
            "http://sr:8081@other.test/schemas/ids/7",
            "https://sr.example.com/schemas/ids/7",
            "http://sr:8081/subjects/%2E%2E/versions/1",
            "http://sr:8081/config",
        ] {
            assert_eq!(located(url), None, "{url}");
        }
    }
}
