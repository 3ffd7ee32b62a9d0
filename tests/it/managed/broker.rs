//! Apache Kafka with the plug-ins of `ManagedBroker.java`, whose SASL listener lies behind a proxy.

use std::sync::{Arc, Mutex};

use crate::support::{
    Cluster, Kafka, Proxy, Response, Service, StandIn, Workspace, certificate, free_port, java, order, repository, run,
};

type Judge = Box<dyn Fn(&str) -> Result<(), String> + Send>;

pub struct Broker {
    _cluster: Cluster,
    /// A client of the listener that needs no login.
    pub kafka: Kafka,
    files: Workspace,
    sasl: Proxy,
    validator: StandIn,
    judge: Arc<Mutex<Judge>>,
}

impl Broker {
    pub fn start() -> Self {
        let (files, inner) = (Workspace::new(), format!("127.0.0.1:{}", free_port()));
        let source = repository("tests/peers/ManagedBroker.java");
        run(java("KAFKA_JARS").args(["com.sun.tools.javac.Main", "-proc:none", "-d"]).arg(files.dir()).arg(source))
            .expect_status(0);
        let ca = certificate("ca", None).unwrap();
        let (own, key) = certificate("broker", Some(&ca)).unwrap();
        files.write_bytes("ca.pem", &ca.0.to_pem().unwrap());
        files.write_bytes("broker.pem", &[key.private_key_to_pem_pkcs8().unwrap(), own.to_pem().unwrap()].concat());

        let judge = Arc::new(Mutex::new(Box::new(|_: &str| Ok(())) as Judge));
        let asked = judge.clone();
        let validator =
            StandIn::start(move |request| match asked.lock().unwrap()(str::from_utf8(&request.body).unwrap()) {
                Ok(()) => Response::new(200, ""),
                Err(why) => Response::new(403, why),
            });
        let (sasl, security) = (Proxy::to(&inner), "org.apache.kafka.common.security");
        let cluster = Cluster::start_with_plugins(1, Some(files.dir()), |node| {
            format!(
                r#"listeners={},SASL://{inner}
advertised.listeners=PLAINTEXT://{},SASL://{}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={}
sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
listener.name.sasl.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" judge="{}";
listener.name.sasl.oauthbearer.sasl.server.callback.handler.class=ManagedBroker$Validator
create.topic.policy.class.name=ManagedBroker$Policy"#,
                node.listeners(),
                node.address(),
                sasl.address,
                files.path("broker.pem").display(),
                validator.url("/")
            )
        });
        let kafka = Kafka::at(&cluster.brokers(), &[("message.max.bytes", "20000000")]);
        Self { _cluster: cluster, kafka, files, sasl, validator, judge }
    }

    /// From now on, the broker takes the tokens that `judge` takes.
    pub fn judge_by(&self, judge: impl Fn(&str) -> Result<(), String> + Send + 'static) {
        *self.judge.lock().unwrap() = Box::new(judge);
    }

    /// That of every login so far.
    pub fn tokens(&self) -> Vec<String> {
        self.validator.requests().into_iter().map(|request| String::from_utf8(request.body).unwrap()).collect()
    }

    /// [`Workspace::orders`] on the SASL listener. `keys` are more keys of `kafka`.
    pub fn workspace(&self, properties: &str, keys: &str) -> Workspace {
        let workspace = Workspace::orders();
        workspace.copy(&self.files.path("ca.pem"), "ca.pem");
        let brokers = &self.sasl.address;
        workspace.configure(&format!(
            "workers: 1\nkafka: {{brokers: '{brokers}', properties: {{ssl.ca.location: ca.pem, {properties}}}, {keys}}}"
        ));
        self.kafka.create_topic(&workspace.topic("in"), 1);
        workspace
    }

    /// Has the workspace's service route its event of this number, counted from 0.
    #[track_caller]
    pub fn expect_routed(&self, workspace: &Workspace, number: usize) {
        self.kafka.produce(&[order(&workspace.topic("in"), number)]);
        assert_eq!(
            self.kafka.wait_for(&workspace.topic("out"), number + 1)[number].attribute("id"),
            Some(number.to_string())
        );
        self.kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
    }

    /// Every client has to log in again.
    pub fn cut_connections(&self) {
        self.sasl.cut();
        self.sasl.restore();
    }
}

#[track_caller]
pub fn stop_without_showing(mut service: Service, secrets: &[&str]) {
    service.stop();
    let log = service.log();
    assert_eq!(secrets.iter().find(|secret| log.contains(**secret)), None, "{log}");
}
