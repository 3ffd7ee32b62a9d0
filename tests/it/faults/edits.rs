//! What operators do while events flow: edits to routes and triggers, a new key, and an input that is made anew.

use serde_json::Value;

use super::checker::{Era, Stretch};
use super::events::{self, EDITED_ROUTE, Fate, ROUTES, SIDE_ROUTE, TRIGGERS};
use super::run::Run;
use super::traffic::scan;
use crate::support::{Record, eventually};

/// The input that is made anew. Each of its records says which topic of that name it is on.
pub const SECOND_INPUT: &str = "second";

/// What has been edited, as far as the config and the checker have to know.
pub struct Edits {
    route_name: String,
    /// Every topic that the edited route has had.
    pub topics: Vec<String>,
    /// The route that the trigger `roving` has read, for each stretch of the input. The last has no end yet.
    pub eras: Vec<Era>,
    /// What was decided while no snapshot verified lies within these.
    pub rotations: Vec<Stretch>,
    /// What the second input has had, on every topic of that name.
    pub second_input: Vec<Record>,
    generation: usize,
}

impl Edits {
    pub fn new() -> Self {
        let name = ROUTES[EDITED_ROUTE].to_owned();
        let eras = vec![Era { route: EDITED_ROUTE, stretch: Stretch::from(vec![0; 2 * events::PARTITIONS]) }];
        Self {
            route_name: name.clone(),
            topics: vec![name],
            eras,
            rotations: Vec::new(),
            second_input: Vec::new(),
            generation: 0,
        }
    }

    pub fn topic(&self) -> &str {
        self.topics.last().unwrap()
    }

    /// The route and the topic of each trigger.
    pub fn sources(&self) -> [(&str, &str); TRIGGERS.len()] {
        let edited = (self.route_name.as_str(), self.topic());
        [
            edited,
            if self.eras.last().unwrap().route == EDITED_ROUTE {
                edited
            } else {
                (ROUTES[SIDE_ROUTE], ROUTES[SIDE_ROUTE])
            },
        ]
    }
}

impl Run<'_> {
    pub fn write_config(&self) {
        let trigger = |(name, (route, _)): (&str, (&str, &str))| {
            format!(
                "  - {{name: {name}, route: {route}, maxBackoff: 500ms, webhook: {{url: '{}'}}}}\n",
                self.webhook.url(name)
            )
        };
        let triggers: String = TRIGGERS.into_iter().zip(self.edits.sources()).map(trigger).collect();
        self.workspace.configure(&format!(
            "{}\ntriggers:\n{triggers}",
            events::routes(&self.edits.route_name, self.edits.topic())
        ));
    }

    /// The webhook is down before and after, so the triggers have a backlog on either side of the edit.
    fn edit_with_a_backlog(&mut self) {
        self.release_what_would_lose_its_route();
        self.webhook.set_down(true);
        self.feed.lock().unwrap().send(100, Some(Fate::FanOut));
        self.rest(500..1500);
        if self.random.u8(..3) == 0 {
            let hosts = self.fleet.hosts(true);
            self.fleet.stop(&hosts);
            self.write_config();
            hosts.into_iter().for_each(|host| self.fleet.start(host));
        } else {
            self.write_config();
        }
        self.rest(1000..3000);
        self.feed.lock().unwrap().send(100, Some(Fate::FanOut));
        self.webhook.set_down(false);
    }

    /// An entry that knows the edited route by neither its next name nor its next topic would take it for deleted.
    fn release_what_would_lose_its_route(&mut self) {
        let (name, topic) = (self.edits.route_name.clone(), self.workspace.topic(self.edits.topic()));
        let is_lost = |route: &Value| {
            let known_as = route["name"].as_str().unwrap();
            known_as.starts_with(ROUTES[EDITED_ROUTE]) && known_as != name && route["topic"] != topic
        };
        let would_lose_it = |entry: &Record| {
            let Some(routes) = entry.header_text("semroute.routes") else { return false };
            routes.parse::<Value>().unwrap()["owed"].as_array().into_iter().flatten().any(is_lost)
        };
        let is_renamed_and_moved = name != ROUTES[EDITED_ROUTE] && self.edits.topics.len() > 1;
        if is_renamed_and_moved && self.has_held(&would_lose_it) {
            self.swap_snapshot();
            eventually("the followers of the route's former name and topic", || !self.has_held(&would_lose_it));
        }
    }

    pub fn rename_route(&mut self) {
        self.edits.route_name = format!("{}-{}", ROUTES[EDITED_ROUTE], self.random.u32(..));
        self.edit_with_a_backlog();
    }

    pub fn move_route(&mut self) {
        self.edits.topics.push(format!("{}-{}", ROUTES[EDITED_ROUTE], self.edits.topics.len()));
        self.edit_with_a_backlog();
    }

    /// Events that are on their way during the edit may count as the old route's or the new one's.
    pub fn repoint_trigger(&mut self) {
        self.wait_until_triggers_are_as_configured();
        self.webhook.set_down(true);
        let before = self.send_both_kinds();
        self.wait_until_at(&before);
        let last = self.edits.eras.last_mut().unwrap();
        last.stretch.until = before;
        let route = if last.route == EDITED_ROUTE { SIDE_ROUTE } else { EDITED_ROUTE };
        self.edits.eras.push(Era { route, stretch: Stretch::from(Vec::new()) });
        self.write_config();
        self.wait_until_triggers_are_as_configured();
        self.edits.eras.last_mut().unwrap().stretch.from = self.feed.lock().unwrap().ends.clone();
        self.send_both_kinds();
        self.webhook.set_down(false);
    }

    /// Gives the input's ends afterwards.
    fn send_both_kinds(&mut self) -> Vec<i64> {
        let mut feed = self.feed.lock().unwrap();
        [Fate::FanOut, Fate::Side].into_iter().for_each(|fate| feed.send(30, Some(fate)));
        feed.ends.clone()
    }

    fn wait_until_triggers_are_as_configured(&mut self) {
        let (route, topic) = self.edits.sources()[1];
        let (line, wanted) = (
            "trigger started trigger=\"roving\"",
            format!("route=\"{route}\" topic=\"{}\"", self.workspace.topic(topic)),
        );
        let is_current =
            |log: &String| log.lines().rfind(|one| one.contains(line)).is_some_and(|last| last.ends_with(&wanted));
        eventually(&format!("every instance to have {wanted}"), || self.fleet.logs().iter().all(is_current));
    }

    /// In the wrong order: the new key is in force before it has signed anything, so every event is held meanwhile.
    pub fn rotate_key(&mut self) {
        self.wait_until_triggers_are_as_configured();
        let (workspace, from) = (self.workspace, self.offsets.committed());
        let key = format!("board-{}", self.edits.rotations.len());
        workspace.run(&["keygen", &key]);
        self.fleet
            .change(&["config reloaded"], || workspace.write("board.pub", &workspace.read(&format!("{key}.pub"))));
        let held = self.send_both_kinds();
        self.wait_until_at(&held);
        self.fleet.change(&["snapshot accepted", "revocation list accepted"], || {
            workspace.write("board.key", &workspace.read(&format!("{key}.key")));
            for file in ["messaging.snapshot.json", "messaging.revocations.json"] {
                workspace.run(&["cosign", file, "--key", "board.key"]);
            }
        });
        self.edits.rotations.push(Stretch { from, until: self.feed.lock().unwrap().ends.clone() });
    }

    /// Each topic gets more than the one before, so that the old offset is within range.
    pub fn fill_second_input(&mut self) {
        self.edits.generation += 1;
        let (topic, generation) = (self.workspace.topic(SECOND_INPUT), self.edits.generation);
        let event = |number| {
            events::event(&topic, number, Fate::Single)
                .partition(0)
                .key(format!("g{generation}"))
                .header("generation", generation.to_string())
        };
        self.brokers.kafka.create_topic(&topic, 1);
        self.brokers.kafka.produce(&(0..20 * generation).map(event).collect::<Vec<_>>());
    }

    /// Waits until all of the second input is routed, and keeps its records for the checker.
    pub fn finish_second_input(&mut self) {
        let topic = self.workspace.topic(SECOND_INPUT);
        let (kafka, bookmark) = (&self.brokers.kafka, format!("/bookmark/input/{topic}/0"));
        eventually("the second input to be routed", || {
            self.fleet.tend();
            let mut is_known = false;
            scan(kafka, &self.workspace.topic("state"), &mut |record| {
                is_known |= record.key_text().unwrap().ends_with(&bookmark)
            });
            is_known && kafka.committed(self.workspace.group(), &topic) == [Some(kafka.end_offsets(&topic)[0])]
        });
        scan(kafka, &topic, &mut |record| self.edits.second_input.push(record));
    }

    /// The partition has to stop before it routes any of the new topic, until an operator resumes it.
    pub fn recreate_input(&mut self) {
        self.brokers.wait_until_whole();
        self.finish_second_input();
        let (hosts, is_frozen) = (self.fleet.hosts(true), self.random.bool());
        hosts.iter().for_each(|host| _ = self.fleet.started(*host));
        hosts.iter().filter(|_| is_frozen).for_each(|host| self.fleet.started(*host).pause());
        self.brokers.delete_topic(&self.workspace.topic(SECOND_INPUT));
        self.fill_second_input();
        hosts.iter().filter(|_| is_frozen).for_each(|host| self.fleet.started(*host).resume());
        self.fleet.wait_for_log(&format!("{SECOND_INPUT}/0 stops: the topic was deleted and recreated"));
        self.fleet.stop(&hosts);
        // The session of an instance that was killed may have yet to time out.
        eventually("the offset to be reset", || self.fleet.command(&["offsets", "resume"]).status.success());
        // Each run has this fault, so in each run resends meet a fleet that has nothing on disk.
        hosts.into_iter().for_each(|host| self.fleet.start_with_an_empty_folder(host));
    }
}
