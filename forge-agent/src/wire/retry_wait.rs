//! How long to wait before a retry.

use std::time::{Duration, SystemTime};

use forge_harness_core::Backoff;
use reqwest::header::HeaderMap;

use crate::calls::settings::RetrySettings;

/// The wait before the retry with that number, from 0. Jitter keeps calls that failed together
/// from coming back together.
pub(super) fn before(retry: u32, asked: Option<Duration>, settings: RetrySettings) -> Duration {
    let longest = settings.backoff.saturating_mul(32).min(settings.max_wait);
    let backoff = Backoff::doubling(settings.backoff, longest).wait(retry);
    let jitter = (backoff / 2).mul_f64(fastrand::f64());
    let wait = asked.map_or(backoff - jitter, |asked| asked.saturating_add(jitter));
    wait.min(settings.max_wait)
}

/// The wait that the server asks for, if it does so in a valid form.
pub(super) fn asked(headers: &HeaderMap, throttled: bool) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let date = |text| {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    let reset = |limit: &str| {
        // A limit reports its reset time even while it has room left.
        let spent =
            header(&format!("x-ratelimit-remaining-{limit}")).is_none_or(|left| left == "0");
        let text = header(&format!("x-ratelimit-reset-{limit}")).filter(|_| throttled && spent)?;
        humantime::parse_duration(text).ok().or_else(|| seconds(text))
    };
    header("retry-after-ms")
        .and_then(|text| Some(seconds(text)? / 1000))
        .or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| date(text))))
        .or_else(|| reset("requests").max(reset("tokens")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(name: &'static str, value: &str) -> Option<u128> {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        asked(&headers, true).map(|wait| wait.as_millis())
    }

    #[test]
    fn valid_wait_headers_are_honoured_and_junk_is_not() {
        assert_eq!(millis("retry-after", "2"), Some(2000));
        assert_eq!(millis("retry-after", "0.5"), Some(500));
        assert_eq!(millis("retry-after-ms", "40"), Some(40));
        assert_eq!(millis("x-ratelimit-reset-tokens", "250ms"), Some(250));
        assert_eq!(millis("x-ratelimit-reset-tokens", "7.66s"), Some(7660));
        assert_eq!(millis("x-ratelimit-reset-requests", "1m5s"), Some(65_000));
        let later = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(100));
        assert!(
            millis("retry-after", &later).is_some_and(|wait| (50_000..=100_000).contains(&wait))
        );
        assert_eq!(millis("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(0));
        for junk in ["later", "-3", "1e99", "NaN", "inf", ""] {
            assert_eq!(millis("retry-after", junk), None, "{junk}");
        }
    }

    #[test]
    fn waits_grow_and_are_capped() {
        let settings = RetrySettings::default();
        assert!((125..=250).contains(&before(0, None, settings).as_millis()));
        assert!((4000..=8000).contains(&before(u32::MAX, None, settings).as_millis()));
        assert!(before(0, Some(Duration::from_secs(2)), settings) >= Duration::from_secs(2));
        assert_eq!(before(0, Some(Duration::MAX), settings), settings.max_wait);
    }
}
