//! What would keep a loaded config from starting, as far as that shows without a broker.

use std::io::ErrorKind;

use crate::{catalog::Diagnostic, config::Config, http, kafka, provider::Provider, telemetry::traces, trigger};

/// It contacts no broker, token endpoint or target, starts no program, and leaves no file. `file` names the config.
pub fn vet(config: &Config, file: &str) -> Vec<Diagnostic> {
    let mut refusals = Vec::new();
    // A config without brokers is for the commands that need none.
    if config.inputs.is_empty() && !config.kafka.brokers.is_empty() {
        refusals.push("there are `brokers` and no `inputs`: add one, such as `inputs: [{topic: orders}]`".to_owned());
    }
    let clusters = kafka::vet(config);
    refusals.extend(clusters.iter().map(|(section, error)| format!("`{section}`: {error}")));
    // The ingress has a Kafka client, and a capability trigger has providers, so each would only repeat their faults.
    let mut errors =
        Vec::from_iter(http::vet(config).err().filter(|error| clusters.is_empty() || !error.is::<kafka::Error>()));
    let each_provider =
        config.providers.iter().map(|provider| Provider::all(config, Some(std::slice::from_ref(&provider.name))));
    let faulty: Vec<_> = each_provider.filter_map(Result::err).collect();
    let are_providers_sound = faulty.is_empty();
    errors.extend(faulty);
    let triggers = config.triggers.iter().filter(|trigger| are_providers_sound || trigger.capability.is_none());
    errors.extend(triggers.filter_map(|trigger| trigger::vet(trigger, config).err()));
    errors.extend(traces::vet().err());
    refusals.extend(errors.iter().map(|error| format!("{error:#}")));
    refusals.into_iter().map(|message| Diagnostic::error(file, message)).chain(vet_state_folder(config, file)).collect()
}

fn vet_state_folder(config: &Config, file: &str) -> Option<Diagnostic> {
    let folder = config.state_dir.0.join("authorities");
    let error = tempfile::tempfile_in(folder.ancestors().find(|path| path.exists())?).err()?;
    let shown = config.state_dir.0.display();
    let refusal =
        Diagnostic::error(file, format!("cannot write to the state folder {shown} (`stateDir`): {}", error.kind()));
    // The router may run as another user, or with a volume mounted there.
    Some(if error.kind() == ErrorKind::NotADirectory { refusal } else { refusal.warning() })
}
