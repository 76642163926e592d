//! Table administration, name validation and GC rules.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use bigtable_fake::Fault;
use bigtable_sink::GcRule::{self, Intersection, KeepAll, MaxAge, MaxVersions, Union};
use bigtable_sink::{Error, limits};

use crate::fixture::*;

const DAY: Duration = Duration::from_secs(86_400);

/// Keeps up to three versions for thirty days, and the newest version indefinitely.
pub fn build_nested_rule() -> GcRule {
    Union(vec![
        MaxVersions(3),
        Intersection(vec![MaxAge(30 * DAY), MaxVersions(1)]),
    ])
}

#[test]
fn creates_table_and_modifies_families() {
    let fixture = Fixture::new();
    let table = fixture.client.table("new");
    assert_eq!(table.get_families().unwrap(), None);
    let mut families = BTreeMap::from([("a".into(), build_nested_rule()), ("b".into(), KeepAll)]);
    let split_keys = [b"m".to_vec(), Vec::new(), b"c".to_vec(), b"m".to_vec()];
    fixture.fake.inject_faults([Fault::ExhaustedBefore]);
    assert!(table.create(&families, &split_keys).unwrap());
    assert!(!table.create(&BTreeMap::new(), &[]).unwrap());
    let fake_table = fixture.fake.table("new").unwrap();
    assert_eq!(fake_table.split_keys(), [b"c", b"m"]);
    let samples = table.sample_row_keys().unwrap();
    assert!(
        samples
            .iter()
            .map(|sample| &sample.key[..])
            .eq([&b"c"[..], b"m", b""])
    );

    assert!(table.add_family("c", &MaxAge(DAY)).unwrap());
    assert!(!table.add_family("c", &KeepAll).unwrap());
    table.set_gc_rule("b", &MaxVersions(2)).unwrap();
    assert_eq!(
        fake_table.families()["b"],
        bigtable_fake::GcRule::MaxVersions(2)
    );
    assert_eq!(
        fake_table.families()["c"],
        bigtable_fake::GcRule::MaxAge(DAY)
    );
    families.extend([("b".into(), MaxVersions(2)), ("c".into(), MaxAge(DAY))]);
    assert_eq!(table.get_families().unwrap(), Some(families));
    assert!(matches!(
        table.set_gc_rule("d", &KeepAll),
        Err(Error::NotFound { .. })
    ));
}

#[test]
fn exactly_one_concurrent_create_returns_true() {
    let fixture = Fixture::new();
    let create = || {
        fixture
            .client
            .table("new")
            .create(&BTreeMap::new(), &[])
            .unwrap()
    };
    let created = thread::scope(|scope| {
        [(); 6]
            .map(|()| scope.spawn(create))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(created.iter().filter(|&&created| created).count(), 1);
}

#[test]
fn invalid_arguments_are_rejected_before_any_call() {
    let fixture = Fixture::new();
    for name in ["", "ns:t", "-x", ".x", "a b", "é", &"x".repeat(65)] {
        let created = fixture.client.table(name).create(&BTreeMap::new(), &[]);
        assert!(matches!(created, Err(Error::InvalidArgument(_))), "{name}");
        assert!(matches!(
            fixture.table.add_family(name, &KeepAll),
            Err(Error::InvalidArgument(_))
        ));
    }
    let split_keys: Vec<_> = (0..101).map(format_row_key).collect();
    assert!(matches!(
        fixture.table.create(&BTreeMap::new(), &split_keys),
        Err(Error::InvalidArgument(_))
    ));
    assert_eq!(fixture.fake.counters().call_count, 0);
    assert!(
        limits::is_valid_table_id(&"_".repeat(50)) && !limits::is_valid_table_id(&"_".repeat(51))
    );
    assert!(limits::is_valid_family_name(&"a-._".repeat(16)));
}

#[test]
fn gc_rule_evaluates_eligibility_and_formats_as_cbt() {
    let rule = build_nested_rule();
    assert_eq!(
        rule.to_string(),
        "maxversions=3 or (maxage=30d and maxversions=1)"
    );
    assert_eq!(
        MaxAge(Duration::from_millis(1500)).to_string(),
        "maxage=1500ms"
    );
    assert_eq!(KeepAll.to_string(), "never");
    let cases = [
        (0, 99, false),
        (1, 30, false),
        (1, 31, true),
        (2, 0, false),
        (3, 0, true),
    ];
    for (version_index, days, is_eligible) in cases {
        assert_eq!(
            rule.is_gc_eligible(version_index, days * DAY),
            is_eligible,
            "{version_index} {days}"
        );
    }
    assert!(!Intersection(Vec::new()).is_gc_eligible(9, DAY));
}
