//! Lists of subjects and of versions, which a registry may give in pages or cut short.

use std::collections::BTreeSet;

use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use super::{Client, Fetched, at, failed, optional, with_deleted};

/// Where Apicurio's Confluent API ends its list of subjects by default, and the size of a page of its own API.
const PAGE: usize = 1000;
const LONG: usize = 100;
const MAX_LISTED: usize = 1_000_000;

/// When to ask for the page after a list's first.
#[derive(Clone, Copy, PartialEq)]
pub enum Paging {
    Always,
    /// Where events wait for the answer: a short list of versions, the usual one, then takes one request.
    IfLong,
}

impl Client {
    /// Soft-deleted ones too, since their events may still be on a topic.
    pub async fn versions(&self, subject: &str, paging: Paging) -> Fetched<Vec<u32>> {
        let listing = self.pages(&with_deleted(at(&self.base, &["subjects", subject, "versions"])), paging).await?;
        Ok(listing.items.into_iter().collect())
    }

    pub async fn subjects(&self, context: Option<&str>) -> Fetched<Vec<String>> {
        let mut url = with_deleted(at(&self.base, &["subjects"]));
        if let Some(context) = context {
            url.query_pairs_mut().append_pair("subjectPrefix", &format!(":{context}:"));
        }
        let Listing { mut items, heeds_offset } = self.pages(&url, Paging::Always).await?;
        let may_be_cut = !heeds_offset && items.len() % PAGE == 0;
        match &self.apicurio {
            Some(own) => match self.artifacts(own).await {
                Ok(artifacts) => items.extend(artifacts),
                Err(refusal) if may_be_cut => return Err(refusal),
                Err(_) if heeds_offset => {}
                Err(_) => {
                    tracing::warn!("Apicurio's own API does not answer, so the list of subjects may be cut short")
                }
            },
            None if may_be_cut => {
                let count = items.len();
                return Err(failed(
                    &url,
                    format!("it ends at exactly {count} and ignores `offset`, so it may be cut short"),
                ));
            }
            None => {}
        }
        Ok(items.into_iter().collect())
    }

    /// A registry cuts a list at a length of its choosing and does not say so. Only the next page tells.
    async fn pages<T: DeserializeOwned + Ord>(&self, url: &Url, paging: Paging) -> Fetched<Listing<T>> {
        let mut page: Vec<T> = self.json(url.clone()).await?;
        let (mut items, mut offset) = (BTreeSet::new(), 0);
        while !page.is_empty() {
            let known = items.len();
            offset += page.len();
            items.extend(page);
            if items.len() == known || paging == Paging::IfLong && offset < LONG {
                return Ok(Listing { items, heeds_offset: false });
            }
            page = optional(self.json(from_offset(url, offset)?).await)?.unwrap_or_default();
        }
        Ok(Listing { items, heeds_offset: true })
    }

    /// The subjects by Apicurio's own API, which has pages in every version.
    async fn artifacts(&self, own: &Url) -> Fetched<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            artifacts: Vec<Listed>,
            count: usize,
        }
        #[derive(Deserialize)]
        struct Listed {
            id: String,
            r#type: String,
        }
        let mut url = at(own, &["groups", &self.group, "artifacts"]);
        url.query_pairs_mut().append_pair("orderby", "createdOn").append_pair("limit", &PAGE.to_string());
        let (mut subjects, mut offset) = (Vec::new(), 0);
        loop {
            let Page { artifacts, count } = self.json(from_offset(&url, offset)?).await?;
            if artifacts.is_empty() && offset < count {
                return Err(failed(&url, format!("it counts {count} artifacts, and lists {offset}")));
            }
            offset += artifacts.len();
            let schemas = artifacts.into_iter().filter(|one| matches!(&*one.r#type, "AVRO" | "PROTOBUF" | "JSON"));
            subjects.extend(schemas.map(|one| one.id));
            if offset >= count {
                return Ok(subjects);
            }
        }
    }
}

struct Listing<T> {
    items: BTreeSet<T>,
    /// Whether the registry has shown that it has pages. Without them it either lists all, or cuts the list for good.
    heeds_offset: bool,
}

fn from_offset(url: &Url, offset: usize) -> Fetched<Url> {
    if offset > MAX_LISTED {
        return Err(failed(url, format!("its list goes on past {MAX_LISTED} entries")));
    }
    let mut url = url.clone();
    url.query_pairs_mut().append_pair("offset", &offset.to_string());
    Ok(url)
}
