//! Takes the place of the Glue client in a build without the Cargo feature `aws`.

use super::document::{Document, Fetched};
use crate::{
    config::{GlueConfig, SchemaRegistryConfig},
    schema::{Question, RouteSchema},
};

pub enum Glue {}

impl Glue {
    pub fn new(_: &GlueConfig, _: &SchemaRegistryConfig) -> anyhow::Result<Self> {
        anyhow::bail!("this semroute was built without the Cargo feature `aws`")
    }

    pub async fn probe(&self) -> Fetched<()> {
        match *self {}
    }

    pub async fn document(&self, _: &Question) -> Fetched<Document> {
        match *self {}
    }

    pub async fn schemas(&self) -> Fetched<Vec<String>> {
        match *self {}
    }

    pub async fn versions(&self, _: &str) -> Fetched<Vec<u32>> {
        match *self {}
    }

    pub async fn id_of(&self, _: &RouteSchema, _: bool) -> Fetched<[u8; 16]> {
        match *self {}
    }
}
