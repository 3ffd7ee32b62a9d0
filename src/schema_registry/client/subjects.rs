//! The subjects that one schema stands under.

use serde::Deserialize;

use super::{Client, Fetched, Refusal, at, with_deleted};
use crate::schema::{Question, uuid};

impl Client {
    pub async fn subjects_of(&self, schema: &Question) -> Fetched<Vec<String>> {
        match (schema, &self.apicurio) {
            (Question::Id(id, context), _) => self.subjects_of_id((*id).into(), context.as_deref()).await,
            (Question::ContentId(id), _) | (Question::GlobalId(id), None) => self.subjects_of_id(*id, None).await,
            (Question::Guid(guid), _) => {
                #[derive(Deserialize)]
                struct Place {
                    context: String,
                    id: u64,
                }
                let places: Vec<Place> = self.json(at(&self.base, &["schemas", "guids", &uuid(guid), "ids"])).await?;
                let mut subjects = Vec::new();
                for Place { context, id } in places {
                    subjects.extend(self.subjects_of_id(id, Some(&context)).await?);
                }
                Ok(subjects)
            }
            (Question::GlobalId(id), Some(own)) => {
                #[derive(Deserialize)]
                struct Found {
                    artifacts: Vec<Artifact>,
                }
                #[derive(Deserialize)]
                struct Artifact {
                    id: String,
                }
                let mut url = at(own, &["search", "artifacts"]);
                url.query_pairs_mut().append_pair("globalId", &id.to_string());
                let artifacts = self.json::<Found>(url).await?.artifacts;
                // A global id is one version of one artifact. A registry that lists more has ignored the filter.
                match <[Artifact; 1]>::try_from(artifacts) {
                    Ok([artifact]) => Ok(vec![artifact.id]),
                    Err(_) => Err(Refusal::Missing),
                }
            }
            _ => Err(Refusal::Missing),
        }
    }

    async fn subjects_of_id(&self, id: u64, context: Option<&str>) -> Fetched<Vec<String>> {
        #[derive(Deserialize)]
        struct Version {
            subject: String,
        }
        let mut url = with_deleted(at(&self.base, &["schemas", "ids", &id.to_string(), "versions"]));
        if let Some(context) = context {
            url.query_pairs_mut().append_pair("subject", &format!(":{context}:"));
        }
        Ok(self.json::<Vec<Version>>(url).await?.into_iter().map(|version| version.subject).collect())
    }
}
