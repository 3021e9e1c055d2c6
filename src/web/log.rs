//! The server's log, on standard error. It holds no token and no source.

use std::fmt::Display;

use jiff::Timestamp;

use crate::support::output::remark;
use crate::support::text::one_line;

pub fn event(text: impl Display) {
    remark(format_args!(
        "{:.0} {}",
        Timestamp::now(),
        one_line(&text.to_string())
    ));
}

/// For what an operator should mend.
pub fn warning(text: impl Display) {
    event(format_args!("warning: {text}"));
}
