//! Limits how often each person may ask for something.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);

/// The generic cell rate algorithm: a minute's allowance may come at once, and then refills evenly.
pub struct Limiter {
    cost: Duration,
    /// When each account's allowance will be whole again. Strangers share the one under `None`,
    /// because behind a proxy they share an address too.
    whole_at: HashMap<Option<i64>, Instant>,
}

impl Limiter {
    pub fn new(per_minute: NonZeroU32) -> Self {
        Self {
            cost: WINDOW / per_minute.get(),
            whole_at: HashMap::new(),
        }
    }

    /// Counts a request, or says how long to wait.
    pub fn admit(&mut self, account: Option<i64>, now: Instant) -> Result<(), Duration> {
        let whole_at = self.whole_at.entry(account).or_insert(now);
        let after = now.max(*whole_at) + self.cost;
        if after > now + WINDOW {
            return Err(after - (now + WINDOW));
        }
        *whole_at = after;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_is_personal_and_refills_evenly() {
        let (mut limiter, start) = (Limiter::new(NonZeroU32::new(3).unwrap()), Instant::now());
        let mut ask =
            |account, seconds| limiter.admit(account, start + Duration::from_secs(seconds));
        assert_eq!([(); 3].map(|()| ask(Some(1), 0)), [Ok(()); 3]);
        assert_eq!(ask(Some(1), 5), Err(Duration::from_secs(15)));
        assert_eq!([ask(Some(2), 5), ask(None, 5)], [Ok(()); 2]);
        assert_eq!(ask(Some(1), 20), Ok(()));
        assert_eq!(ask(Some(1), 20), Err(Duration::from_secs(20)));
    }
}
