//! The triggers' target, which notes each call that it accepts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::events::TRIGGERS;
use crate::support::{Response, StandIn};

pub struct Webhook {
    server: StandIn,
    is_down: Arc<AtomicBool>,
    /// The place of each call's trigger, and its event's number.
    calls: Arc<Mutex<Vec<(usize, usize)>>>,
}

impl Webhook {
    pub fn start() -> Self {
        let (is_down, calls) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
        let (refuses, noted) = (is_down.clone(), calls.clone());
        let server = StandIn::start(move |request| {
            if refuses.load(Ordering::SeqCst) {
                return Response::new(503, "");
            }
            let trigger = TRIGGERS.iter().position(|name| request.url == format!("/{name}")).unwrap();
            noted.lock().unwrap().push((trigger, request.json_body()["id"].as_str().unwrap().parse().unwrap()));
            Response::new(200, "")
        });
        Self { server, is_down, calls }
    }

    pub fn url(&self, trigger: &str) -> String {
        self.server.url(&format!("/{trigger}"))
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    pub fn calls(&self) -> Vec<(usize, usize)> {
        self.calls.lock().unwrap().clone()
    }

    pub fn call_count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }
}
