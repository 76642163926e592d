//! Parsing, normalization and comparison of locations.

use hb2bt_storage::Location;

use crate::assert_fails;

fn parse_location(text: &str) -> Location {
    Location::parse(text).unwrap()
}

#[test]
fn parse_normalizes_urls() {
    for (input, expected) in [
        ("GS://b/x/", "gs://b/x"),
        ("gs://b", "gs://b/"),
        ("s3a://b//x/./y/../%20 z", "s3://b/x/%20 z"),
        ("hdfs://nn:8020/x", "hdfs://nn:8020/x"),
        ("hdfs:/x", "hdfs:///x"),
        ("file:///a b", "/a b"),
        ("file:/a", "/a"),
        ("file://localhost/a", "/a"),
        ("data/ns:table", "data/ns:table"),
        ("./gs://b", "./gs://b"),
    ] {
        assert_eq!(parse_location(input).to_string(), expected);
        assert_eq!(parse_location(input), parse_location(expected));
    }
}

#[test]
fn parse_errors_describe_invalid_urls() {
    assert_fails(Location::parse(""), "path is empty");
    assert_fails(
        Location::parse("abfs://c/x"),
        "abfs://c/x: unsupported URL scheme",
    );
    assert_fails(Location::parse("gs:/b/x"), "write gs://BUCKET/PATH");
    assert_fails(Location::parse("file://host/x"), "write file:///PATH");
    assert_fails(Location::parse("s3a://id:secret@b/x"), "s3a://...@b/x: ");
    assert_fails(Location::parse("s3a://id:se/cret@b/x"), "s3a://...@b/x: ");
    assert_fails(Location::parse("gs://b\x1b[2J"), r"gs://b\u{1b}[2J: ");
}

#[test]
fn join_and_parent_are_inverse() {
    for root in ["/", "gs://b/", "hdfs://nn:1/"] {
        let file = parse_location(root).join("/a/b");
        assert_eq!((file.to_string(), file.name()), (format!("{root}a/b"), "b"));
        assert_eq!(file.parent().unwrap().parent(), Some(parse_location(root)));
        assert_eq!(parse_location(root).parent(), None);
    }
    assert_eq!(parse_location("a").parent(), Some(parse_location(".")));
    assert_eq!(parse_location(".").parent(), Some(parse_location("./..")));
}

#[test]
fn contains_compares_whole_path_components() {
    for (outer, inner, expected) in [
        ("gs://b/a", "gs://b/a", true),
        ("gs://b", "gs://b/a/c", true),
        ("s3://b/a", "s3a://b/a/c", true),
        ("hdfs:///a", "hdfs://nn:1/a/c", true),
        ("not-there", "./not-there/c", true),
        ("gs://b/a", "gs://b/ab", false),
        ("gs://b/a", "gs://c/a", false),
        ("gs://b/a", "s3://b/a", false),
        ("not-there", "not-there/../c", false),
    ] {
        assert_eq!(
            parse_location(outer)
                .contains(&parse_location(inner))
                .unwrap(),
            expected,
            "{outer} {inner}"
        );
    }
}
