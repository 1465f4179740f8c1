//! What a board calls things.

/// The names of the board's custom fields and of the status options. Letter case does not matter.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Names on the board")]
pub struct Names {
    /// The single-select field that holds a task's status.
    #[arg(long, value_name = "NAME", default_value = "Offer status")]
    pub status_field: String,
    /// The number or text field that the score is written to.
    #[arg(long, value_name = "NAME", default_value = "Score")]
    pub score_field: String,
    /// The status of a task whose spec has been posted.
    #[arg(long, value_name = "NAME", default_value = "Spec for approval")]
    pub awaiting: String,
    /// The status that approves the spec.
    #[arg(long, value_name = "NAME", default_value = "Spec approved")]
    pub approved: String,
    /// The status that rejects the spec.
    #[arg(long, value_name = "NAME", default_value = "Spec rejected")]
    pub rejected: String,
    /// The status of a task whose score has been written.
    #[arg(long, value_name = "NAME", default_value = "Ready for review")]
    pub ready: String,
}

/// Whether two names are the same to a person.
pub fn same(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}
