//! A broker with TLS, SASL and ACLs. `docs/security.md` says what is promised.

pub mod acls;
pub mod admin;
mod broker;
mod logins;

use std::sync::Mutex;
use std::thread;

/// One test, since its broker is costly.
#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_secured_cluster_is_routed_on() {
    let broker = broker::Broker::start();
    // Alone, since a cold broker that many log in to at once answers later than a start waits.
    acls::the_documented_acls_are_enough(&broker);
    thread::scope(|scope| {
        scope.spawn(|| {
            logins::each_way_to_log_in_routes_and_shows_no_secret(&broker);
            logins::a_failed_login_names_its_cause_and_no_secret(&broker);
            acls::the_documented_acls_are_enough_for_order_and_dedupe(&broker);
        });
        scope.spawn(|| {
            logins::tokens_are_renewed(&broker);
            acls::routing_goes_on_once_a_withdrawn_acl_is_back(&broker);
            acls::erasure_names_each_acl_that_it_lacks_and_needs_no_other(&broker);
        });
        scope.spawn(|| acls::each_missing_acl_is_named(&broker));
    });
}

/// Tries some cases at a time, since most of them wait. A failure names its case, and the others go on.
fn try_each<T: Send>(at_a_time: usize, cases: Vec<(String, T)>, test: impl Fn(T) + Sync) {
    let (cases, failed, test) = (Mutex::new(cases), Mutex::new(Vec::new()), &test);
    let next = || cases.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..at_a_time {
            scope.spawn(|| {
                while let Some((name, case)) = next() {
                    let named = thread::Builder::new().name(name.clone());
                    if thread::scope(|scope| named.spawn_scoped(scope, || test(case)).unwrap().join()).is_err() {
                        failed.lock().unwrap().push(name);
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "these cases failed: {failed:#?}");
}
