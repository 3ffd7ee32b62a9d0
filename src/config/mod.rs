//! `semroute.yaml`.

mod admission;
mod answers;
mod authority;
mod aws;
mod bounds;
mod credentials;
mod cross_checks;
mod editor;
mod file;
mod http;
mod include;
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
mod retractions;
mod root;
mod routes;
mod schema_registry;
mod secret_files;
mod team_alone;
mod team_files;
mod team_retractions;
mod team_version;
mod tls;
mod tokens;
mod trigger;
mod values;
mod variables;
mod verify;
mod warnings;

pub use self::{
    admission::Surroundings,
    answers::*,
    authority::*,
    aws::AwsConfig,
    credentials::*,
    editor::*,
    http::*,
    include::{Bounds, Include},
    ingress::*,
    kafka::*,
    listed_host::*,
    load::Reach,
    problem::Problem,
    provider::*,
    root::Config,
    schema_registry::*,
    team_alone::TeamAlone,
    team_files::{LastGood, LastGoodFiles, TeamFile, Teams},
    tls::*,
    tokens::*,
    trigger::*,
    values::*,
    verify::*,
};
