//! What operators do on a weekday, and what topics refuse. Edits to triggers are in `triggers`.

mod created_topics;
mod hand_over;
mod offsets;
mod refusals;

const DAY_MS: i64 = 24 * 3600 * 1000;

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
