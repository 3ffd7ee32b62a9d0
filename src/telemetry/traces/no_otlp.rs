//! What stands for `otlp` in a build without the feature `otel`.

use super::{settings::Settings, span::Span};

pub enum Exporter {}

impl Exporter {
    pub fn new(_: &Settings) -> anyhow::Result<Self> {
        anyhow::bail!(
            "an OTLP endpoint is set, and this semroute was built without the feature `otel`: \
             use a build that has it, or set OTEL_SDK_DISABLED=true"
        )
    }

    pub async fn export(&self, _: Vec<Span>) -> Result<(), String> {
        match *self {}
    }
}
