//! Looking a route's schema up in Glue, and registering it.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::{Glue, Status, api::Called};
use crate::{
    config::GlueConfig,
    schema::{RouteSchema, parse_uuid},
    schema_registry::document::{Fetched, Refusal},
};

/// Glue takes a version first, and checks its compatibility afterwards.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const MOST_LOOKS: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Stored {
    schema_version_id: String,
    /// `CreateSchema` has the other name.
    #[serde(alias = "SchemaVersionStatus")]
    status: Status,
}

impl Glue {
    /// `Refusal::Missing` says only that Glue lacks the schema: it has no way to test one without storing it.
    pub async fn id_of(&self, schema: &RouteSchema, registers: bool) -> Fetched<[u8; 16]> {
        let id = self.schema_id(&schema.subject).map_err(|_| Refusal::Unusable(GlueConfig::NAMES.into()))?;
        let definition = json!({"SchemaId": id, "SchemaDefinition": schema.text});
        let mut pending = None;
        for _ in 0..MOST_LOOKS {
            let stored = match &pending {
                Some(id) => self.api.call("GetSchemaVersion", &json!({"SchemaVersionId": id})).await,
                // First, since this needs no right to write.
                None => match self.api.call("GetSchemaByDefinition", &definition).await {
                    Err(failure) if failure.is("EntityNotFound") && registers => self.store(schema, &definition).await,
                    found => found,
                },
            };
            match stored {
                Ok(Stored { schema_version_id: id, status: Status::Available }) => {
                    return parse_uuid(&id).ok_or_else(|| Refusal::Unavailable("Glue's id of it is no UUID".into()));
                }
                Ok(Stored { status: Status::Failure, .. }) => {
                    let why = "it is incompatible with an earlier version. Glue keeps it with the status FAILURE: \
                               delete that version after relaxing the schema's compatibility";
                    return Err(Refusal::Unusable(why.into()));
                }
                Ok(Stored { schema_version_id: id, status }) => pending = (status == Status::Pending).then_some(id),
                // Another instance registers it at this moment.
                Err(failure) if failure.is("AlreadyExists") || failure.is("ConcurrentModification") => {}
                Err(failure) if failure.is("EntityNotFound") && registers => {
                    return Err(Refusal::Unavailable(failure.to_string()));
                }
                Err(failure) => return self.settled(Err(failure.into())).await,
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        Err(Refusal::Unavailable("Glue is still checking or deleting that version".into()))
    }

    async fn store(&self, schema: &RouteSchema, definition: &serde_json::Value) -> Called<Stored> {
        match self.api.call("RegisterSchemaVersion", definition).await {
            Err(failure) if failure.is("EntityNotFound") => {
                let first = json!({
                    "RegistryId": {"RegistryName": self.registry},
                    "SchemaName": schema.subject,
                    "DataFormat": schema.format,
                    "Compatibility": "BACKWARD",
                    "SchemaDefinition": schema.text,
                });
                self.api.call("CreateSchema", &first).await
            }
            stored => stored,
        }
    }
}
