//! `semroute.yaml`.

mod answers;
mod authority;
mod credentials;
mod cross_checks;
mod editor;
mod http;
mod ingress;
mod kafka;
mod key_fields;
mod key_warnings;
mod listed_host;
mod load;
mod masking;
mod problem;
mod provider;
mod reached_routes;
mod root;
mod routes;
mod schema_registry;
mod tls;
mod tokens;
mod trigger;
mod values;
mod variables;
mod verify;
mod warnings;

pub use self::{
    answers::*, authority::*, credentials::*, editor::*, http::*, ingress::*, kafka::*, listed_host::*, load::Reach,
    problem::Problem, provider::*, root::Config, schema_registry::*, tls::*, tokens::*, trigger::*, values::*,
    verify::*,
};
