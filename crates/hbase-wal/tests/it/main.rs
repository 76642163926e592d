//! Tests of `hbase-wal`. HBase's writer produced the logs in `testdata/logs`, and `hbase wal`
//! printed the expected text beside them.

mod damage;
mod entries;
mod fixture;
mod shared;
mod streams;
mod truncation;
