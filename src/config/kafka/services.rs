//! What the names of its brokers tell of a managed cluster.

fn hosts(brokers: &str) -> impl Iterator<Item = String> {
    brokers.split(',').map(|broker| {
        let address = broker.rsplit("://").next().unwrap_or_default().trim();
        address.split(':').next().unwrap_or_default().trim_end_matches('.').to_ascii_lowercase()
    })
}

/// As in `b-1.orders.a1b2c3.c4.kafka.eu-west-1.amazonaws.com`.
pub fn msk_region(brokers: &str) -> Option<String> {
    hosts(brokers).find_map(|host| {
        let domains = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"];
        let (name, region) = domains.iter().find_map(|domain| host.strip_suffix(domain))?.rsplit_once('.')?;
        (name.ends_with(".kafka") || name.ends_with(".kafka-serverless")).then(|| region.to_owned())
    })
}

pub fn is_event_hubs(brokers: &str) -> bool {
    let domains = [".servicebus.windows.net", ".servicebus.usgovcloudapi.net", ".servicebus.chinacloudapi.cn"];
    hosts(brokers).any(|host| domains.iter().any(|domain| host.ends_with(domain)))
}
