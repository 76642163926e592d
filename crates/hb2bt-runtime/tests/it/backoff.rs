//! The sequence of backoff delays.

use std::collections::BTreeSet;
use std::time::Duration;

use hb2bt_runtime::Backoff;

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(100));

fn take_delays_millis<const N: usize>(backoff: &mut Backoff) -> [u128; N] {
    std::array::from_fn(|_| backoff.next_delay().as_millis())
}

#[test]
fn delay_doubles_up_to_max_delay() {
    let upper_bounds = take_delays_millis(&mut BACKOFF.with_random(|| 1.0));
    assert_eq!(upper_bounds, [20, 40, 80, 100, 100]);
    let lower_bounds = take_delays_millis(&mut BACKOFF.with_random(|| 0.0));
    assert_eq!(lower_bounds, [10, 20, 40, 50, 50]);
}

#[test]
fn default_jitter_varies_within_bounds_after_many_retries() {
    let delays: [_; 1000] = take_delays_millis(&mut BACKOFF.clone());
    let capped_delays = BTreeSet::from_iter(&delays[3..]);
    assert!(capped_delays.len() > 1);
    assert!(capped_delays.iter().all(|&ms| (50..=100).contains(ms)));
}

#[test]
fn set_initial_delay_keeps_retry_count_and_reset_clears_it() {
    let mut backoff = BACKOFF.with_random(|| 1.0);
    assert_eq!(take_delays_millis(&mut backoff), [20, 40]);
    backoff.set_initial_delay(Duration::from_millis(2));
    assert_eq!(take_delays_millis(&mut backoff), [8]);
    assert_eq!(backoff.retry_count(), 3);
    backoff.reset();
    assert_eq!(take_delays_millis(&mut backoff), [2, 4]);
}
