//! Managed Kafka services. `docs/managed-kafka.md` says what stands in for each.

mod broker;
mod caps;
mod event_hubs;
mod iam;
mod page;
mod sigv4;
mod tokens;

/// One test, since its broker is costly. The logins take turns, since each cuts all connections.
#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_broker_with_the_services_logins_and_limits_is_routed_on() {
    let broker = broker::Broker::start();
    std::thread::scope(|scope| {
        scope.spawn(|| caps::an_input_at_the_cap_starts_and_loses_nothing(&broker));
        iam::the_token_is_that_of_aws_signer_and_a_rotated_key_counts(&broker);
        iam::a_token_ends_with_the_credentials_of_its_role(&broker);
        tokens::a_token_file_is_read_for_each_login(&broker);
        tokens::an_assertion_is_exchanged_in_both_ways(&broker);
        tokens::a_rotated_password_counts_for_the_next_connection(&broker);
    });
}
