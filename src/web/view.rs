//! What one request works with.

use std::sync::Arc;

use super::site::Site;
use crate::course::{Account, Store};

/// The site as one signed-in person may use it.
pub struct UserView<'a> {
    pub site: &'a Arc<Site>,
    pub store: &'a Store,
    pub you: &'a Account,
    /// `None` for a request to the API.
    pub session: Option<&'a str>,
}
