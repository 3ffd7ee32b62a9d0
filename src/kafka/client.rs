//! A librdkafka handle: its settings and its callbacks.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
    sync::Arc,
    time::Duration,
};

use rdkafka::bindings as sys;

use super::{
    Partition,
    error::{Code, Error, Kind, Result},
    ffi::{c_string, text},
    log::ClientLog,
    login::Login,
    responses::Responses,
};
use crate::config::Cluster;

/// How long one request may take.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// As a cluster's property, it takes the place of `brokers` everywhere but in the refusal of other properties. No
/// config may set it: `vet` does, to make clients that know no broker.
pub(super) const BOOTSTRAP_SERVERS: &str = "bootstrap.servers";

const LOGIN: &CStr = c"semroute-login";

pub(super) type Property = (&'static str, String);

pub(super) enum Role {
    Consumer,
    /// With the function that picks a record's partition.
    Producer(Option<Partitioner>),
}

pub(super) type Partitioner =
    unsafe extern "C" fn(*const sys::rd_kafka_topic_t, *const c_void, usize, i32, *mut c_void, *mut c_void) -> i32;

pub(super) struct Client {
    pub raw: *mut sys::rd_kafka_t,
    /// librdkafka's threads point at it until `raw` is destroyed.
    shared: Arc<Shared>,
}

// SAFETY: librdkafka's handles may be used from any thread.
unsafe impl Send for Client {}
unsafe impl Sync for Client {}

/// What librdkafka's own threads use.
struct Shared {
    log: ClientLog,
    login: Option<Login>,
    responses: Responses,
}

impl Client {
    /// The operator's properties override `defaults`, and `fixed` overrides both.
    pub fn new(cluster: &Cluster, role: Role, defaults: &[Property], fixed: &[Property]) -> Result<Self> {
        let brokers = cluster.property(BOOTSTRAP_SERVERS).unwrap_or(&cluster.brokers);
        let shared = Arc::new(Shared {
            log: ClientLog::new(brokers, cluster.secrets()),
            login: Login::of(cluster),
            responses: Responses::default(),
        });
        let refusal = |cause: &[c_char]| Error {
            kind: Kind::Fatal,
            // SAFETY: the buffer starts out zeroed, and librdkafka ends what it writes with a NUL.
            message: shared.log.without_secrets(&format!(
                "mend the `properties` for {}: {}",
                cluster.brokers,
                unsafe { text(cause.as_ptr()) }
            )),
        };
        let mut common = vec![
            (BOOTSTRAP_SERVERS, brokers),
            ("client.id", "semroute"),
            ("allow.auto.create.topics", "false"),
            ("socket.keepalive.enable", "true"),
            ("socket.nagle.disable", "true"),
            ("reconnect.backoff.max.ms", "2000"),
            // Added partitions are noticed this soon.
            ("topic.metadata.refresh.interval.ms", "10000"),
            ("topic.metadata.propagation.max.ms", "10000"),
        ];
        if cluster.property("ssl.ca.pem").is_none() {
            // The OpenSSL that is built in does not know where this system keeps its CAs.
            common.push(("ssl.ca.location", "probe"));
        }
        let properties = (common.into_iter())
            .chain(defaults.iter().map(|(name, value)| (*name, value.as_str())))
            .chain(cluster.client_properties())
            .chain(fixed.iter().map(|(name, value)| (*name, value.as_str())));

        let (mut cause, has_tokens) = ([0; 512], matches!(shared.login, Some(Login::Token(_))));
        // SAFETY: `conf` is ours until `rd_kafka_new` succeeds, and `shared` outlives the handle.
        unsafe {
            let conf = sys::rd_kafka_conf_new();
            for (name, value) in properties {
                let (name, value) = (c_string(name), c_string(value));
                let set = sys::rd_kafka_conf_set(conf, name.as_ptr(), value.as_ptr(), cause.as_mut_ptr(), cause.len());
                if set != sys::rd_kafka_conf_res_t::RD_KAFKA_CONF_OK {
                    sys::rd_kafka_conf_destroy(conf);
                    return Err(refusal(&cause));
                }
            }
            sys::rd_kafka_conf_set_opaque(conf, Arc::as_ptr(&shared).cast_mut().cast());
            sys::rd_kafka_conf_set_log_cb(conf, Some(log));
            if shared.login.is_some() {
                sys::rd_kafka_conf_interceptor_add_on_new(conf, LOGIN.as_ptr(), Some(watch_logins), ptr::null_mut());
            }
            if has_tokens {
                sys::rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, Some(refresh_token));
                sys::rd_kafka_conf_enable_sasl_queue(conf, 1);
            }
            let (kind, events) = match role {
                Role::Consumer => {
                    shared.responses.count_for(conf);
                    (sys::rd_kafka_type_t::RD_KAFKA_CONSUMER, sys::RD_KAFKA_EVENT_REBALANCE)
                }
                Role::Producer(partitioner) => {
                    let topic_conf = sys::rd_kafka_conf_get_default_topic_conf(conf);
                    if partitioner.is_some() {
                        assert!(!topic_conf.is_null(), "a producer sets a topic property");
                        sys::rd_kafka_topic_conf_set_partitioner_cb(topic_conf, partitioner);
                    }
                    (sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, sys::RD_KAFKA_EVENT_DR)
                }
            };
            sys::rd_kafka_conf_set_events(conf, events | sys::RD_KAFKA_EVENT_ERROR);
            let raw = sys::rd_kafka_new(kind, conf, cause.as_mut_ptr(), cause.len());
            if raw.is_null() {
                sys::rd_kafka_conf_destroy(conf);
                return Err(refusal(&cause));
            }
            let client = Self { raw, shared };
            if has_tokens {
                // Tokens are then renewed by librdkafka's background thread, whether or not anyone polls.
                client.check(sys::rd_kafka_sasl_background_callbacks_enable(raw), "use OAUTHBEARER", "")?;
            }
            Ok(client)
        }
    }

    pub fn log(&self) -> &ClientLog {
        &self.shared.log
    }

    /// Only a consumer's are counted.
    pub fn responses(&self) -> &Responses {
        &self.shared.responses
    }

    pub fn known_end(&self, partition: &Partition) -> Option<i64> {
        let (topic, mut low, mut high) = (c_string(&partition.topic), -1, -1);
        // SAFETY: it writes the two numbers.
        unsafe { sys::rd_kafka_get_watermark_offsets(self.raw, topic.as_ptr(), partition.number, &mut low, &mut high) };
        (high >= 0).then_some(high)
    }

    pub fn error(&self, code: Code, doing: &str, cause: &str, acl: &str) -> Error {
        Error::caused(code, doing, &self.shared.log.without_secrets(cause), acl)
    }

    /// Takes over the error that a call gave, which is null on success.
    pub unsafe fn check(&self, error: *mut sys::rd_kafka_error_t, doing: &str, acl: &str) -> Result<()> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the caller hands over a live error.
        unsafe {
            let cause = text(sys::rd_kafka_error_string(error));
            let failure = self.error(sys::rd_kafka_error_code(error), doing, &cause, acl);
            sys::rd_kafka_error_destroy(error);
            Err(failure)
        }
    }

    /// The code and cause of the failure that has ended this client, if one has.
    pub fn fatal(&self) -> Option<(Code, String)> {
        let mut cause = [0; 512];
        // SAFETY: the buffer's length goes with it.
        unsafe {
            let code = sys::rd_kafka_fatal_error(self.raw, cause.as_mut_ptr(), cause.len());
            (!super::error::is_ok(code)).then(|| (code, text(cause.as_ptr())))
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        const NO_CONSUMER_CLOSE: c_int = 0x8;
        // SAFETY: queues and topics keep their client alive, and events borrow their queue, so none is left.
        unsafe { sys::rd_kafka_destroy_flags(self.raw, NO_CONSUMER_CLOSE) }
    }
}

unsafe extern "C" fn log(client: *const sys::rd_kafka_t, level: c_int, facility: *const c_char, line: *const c_char) {
    if client.is_null() {
        return;
    }
    // SAFETY: the opaque is the client's `Shared`, and both strings live for this call.
    let (shared, facility, line) =
        unsafe { (&*sys::rd_kafka_opaque(client).cast::<Shared>(), text(facility), text(line)) };
    shared.log.write(level, &facility, &line);
}

/// librdkafka calls this on its background thread: at start, before a token expires, and 10 s after a failure.
unsafe extern "C" fn refresh_token(client: *mut sys::rd_kafka_t, _config: *const c_char, opaque: *mut c_void) {
    // SAFETY: the opaque is the client's `Shared`, and the client lives for this call.
    unsafe {
        let shared = &*opaque.cast::<Shared>();
        if let Some(Login::Token(login)) = &shared.login {
            login.renew(client, &shared.log, false);
        }
    }
}

unsafe extern "C" fn watch_logins(
    client: *mut sys::rd_kafka_t,
    _conf: *const sys::rd_kafka_conf_t,
    opaque: *mut c_void,
    _cause: *mut c_char,
    _cause_size: usize,
) -> Code {
    // SAFETY: this is the one place where librdkafka lets an interceptor be added.
    unsafe { sys::rd_kafka_interceptor_add_on_response_received(client, LOGIN.as_ptr(), Some(before_login), opaque) }
}

/// librdkafka takes the token or the password just after the answer to a SaslHandshake, and holds no lock here.
unsafe extern "C" fn before_login(
    client: *mut sys::rd_kafka_t,
    _socket: c_int,
    _broker_name: *const c_char,
    _broker_id: i32,
    api: i16,
    _version: i16,
    _correlation: i32,
    _size: usize,
    _round_trip: i64,
    error: Code,
    _opaque: *mut c_void,
) -> Code {
    const SASL_HANDSHAKE: i16 = 17;
    if api == SASL_HANDSHAKE && super::error::is_ok(error) {
        // SAFETY: the opaque is the client's `Shared`, and the client lives for this call.
        unsafe {
            let shared = &*sys::rd_kafka_opaque(client).cast::<Shared>();
            shared.login.iter().for_each(|login| login.prepare(client, &shared.log));
        }
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_codec_and_login_is_built_in() {
        let features = rdkafka::ClientConfig::new().create_native_config().unwrap().get("builtin.features").unwrap();
        for feature in ["gzip", "snappy", "lz4", "zstd", "ssl", "sasl_plain", "sasl_scram", "sasl_oauthbearer"] {
            assert!(features.split(',').any(|built| built == feature), "{feature} is not in {features}");
        }
    }
}
