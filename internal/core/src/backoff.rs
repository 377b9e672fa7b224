use std::time::Duration;

/// Exponential backoff: how long to wait before each retry.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The wait before the first retry.
    pub first: Duration,
    /// How many times longer each wait is than the one before.
    pub factor: u32,
    /// The limit on any one wait.
    pub longest: Duration,
}

impl Backoff {
    /// Waits that start at `first` and double until they reach `longest`.
    pub const fn doubling(first: Duration, longest: Duration) -> Self {
        Self { first, factor: 2, longest }
    }

    /// The wait before a retry, counted from 0.
    pub fn wait(self, retry: u32) -> Duration {
        self.first.saturating_mul(self.factor.saturating_pow(retry)).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_the_limit_and_never_overflow() {
        let backoff = Backoff::doubling(Duration::from_secs(1), Duration::from_secs(5));
        assert_eq!([0, 1, 2, 3, u32::MAX].map(|it| backoff.wait(it).as_secs()), [1, 2, 4, 5, 5]);
    }
}
