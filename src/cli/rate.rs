use crate::pacing::Rate;

// The flag of each command that sends stored events. Give its value to `Writer::paced`.
#[derive(clap::Args)]
pub struct RateFlag {
    /// At most this many events a second, such as 200 or 0.5. Those that are only looked at do not count
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub rate: Option<Rate>,
}
