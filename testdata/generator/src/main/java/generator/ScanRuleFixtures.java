package generator;

import static generator.Descriptors.newFamily;
import static generator.ScanSpec.fullScan;
import static generator.ThreadLocalClock.FUTURE_MILLIS;
import static generator.ThreadLocalClock.PAST_MILLIS;
import static org.apache.hadoop.hbase.KeepDeletedCells.TRUE;
import static org.apache.hadoop.hbase.KeepDeletedCells.TTL;

import java.util.List;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.util.Bytes;

/** Writes the fixtures for HBase's cell visibility rules: deletes, version limits and expiry. */
record ScanRuleFixtures(CorpusWriter corpus, LocalHBase hbase) {
  private static final String[] DELETE_SCRIPTS = {
    "P1 / P2 / P3",
    "P1 / P2 / P3 D3",
    "P1 P2 / P3 / D3",
    "P1 P2 / P3 / V3",
    "P5 / P5",
    "P5 P5",
    "P5 / P5 / D5",
    "C5 / P4",
    "F5 / P4",
    "D4 / P4",
    "V4 / P4",
    "P4 / D4 / P4",
    "P5 P6 / F5",
    "P5 P6 / C5",
    "P3 / C7",
    "P3 / F7",
    "P3 / D7",
    "P2 P6 / C3 / P1",
    "F9",
    "P1 P4 / V1 / P6 D4",
  };
  private static final String[] EXPIRY_SCRIPTS = {
    "P1 / P2",
    "P1 P2 / P9",
    "P1 P5 / P9",
    "P1 / P2 / D2",
    "P1 P2 / C2",
    "P1 P2 / P3 / P4 D4",
    "P1 / P9 / F5",
    "P5 / P5",
    "C3 / P2",
  };

  void writeAll() throws Exception {
    writeScriptedTable(
        "deletes",
        PAST_MILLIS,
        DELETE_SCRIPTS,
        Descriptors.newTable(
            "deletes",
            newFamily("f", 2),
            newFamily("kept", 2).setKeepDeletedCells(TRUE),
            newFamily("kept-ttl", 2).setKeepDeletedCells(TTL)),
        fullScan().withMaxVersions(1),
        fullScan().withEndTime(PAST_MILLIS + 3000),
        fullScan().withEndTime(PAST_MILLIS + 5000),
        fullScan().withStartTime(PAST_MILLIS + 4000),
        fullScan().withFamilies("kept").withEndTime(PAST_MILLIS + 7000));
    writeScriptedTable(
        "new-version-behavior",
        PAST_MILLIS,
        DELETE_SCRIPTS,
        Descriptors.newTable("new-version-behavior", newFamily("f", 2).setNewVersionBehavior(true)),
        fullScan().withMaxVersions(1),
        fullScan().withEndTime(PAST_MILLIS + 3000),
        fullScan().withStartTime(PAST_MILLIS + 4000));
    writeScriptedTable(
        "ttl",
        FUTURE_MILLIS,
        EXPIRY_SCRIPTS,
        Descriptors.newTable(
            "ttl",
            newFamily("f", 3).setTimeToLive(10),
            newFamily("min", 3).setTimeToLive(10).setMinVersions(1)),
        fullScan().withAsOf(FUTURE_MILLIS + 12_000),
        fullScan().withAsOf(FUTURE_MILLIS + 12_001),
        fullScan().withAsOf(FUTURE_MILLIS + 15_001),
        fullScan().withAsOf(FUTURE_MILLIS + 99_000),
        fullScan().withAsOf(FUTURE_MILLIS + 99_000).withEndTime(FUTURE_MILLIS + 2000));
    writeScriptedTable(
        "cell-ttl",
        FUTURE_MILLIS,
        new String[] {"P1~5", "P1 / P2~4", "P2 / P2~4", "P1~99", "P1~9 P3~3"},
        Descriptors.newTable(
            "cell-ttl", newFamily("f", 1), newFamily("min", 2).setTimeToLive(20).setMinVersions(1)),
        fullScan().withAsOf(FUTURE_MILLIS + 6000),
        fullScan().withAsOf(FUTURE_MILLIS + 6001),
        fullScan().withAsOf(FUTURE_MILLIS + 30_000));
    writeScriptedTable(
        "rule-kept-ttl",
        FUTURE_MILLIS,
        new String[] {"P3 / C7", "P3 P6 / F8", "P3 / D3", "P1 P4 / C2"},
        Descriptors.newTable(
            "rule-kept-ttl", newFamily("f", 3).setTimeToLive(10).setKeepDeletedCells(TTL)),
        fullScan().withAsOf(FUTURE_MILLIS + 9000).withEndTime(FUTURE_MILLIS + 7000),
        fullScan().withAsOf(FUTURE_MILLIS + 13_001).withEndTime(FUTURE_MILLIS + 7000),
        fullScan().withAsOf(FUTURE_MILLIS + 9000).withEndTime(FUTURE_MILLIS + 8000));
    writeScriptedTable(
        "rule-new-version-expiry",
        FUTURE_MILLIS,
        EXPIRY_SCRIPTS,
        Descriptors.newTable(
            "rule-new-version-expiry",
            newFamily("f", 3).setTimeToLive(10).setNewVersionBehavior(true),
            newFamily("min", 3).setTimeToLive(10).setMinVersions(2).setNewVersionBehavior(true)),
        fullScan().withAsOf(FUTURE_MILLIS + 12_000),
        fullScan().withAsOf(FUTURE_MILLIS + 12_001),
        fullScan().withAsOf(FUTURE_MILLIS + 99_000));
    // HBase skips the file that contains P5, which is outside the time range, so P5 does not count
    // toward the version limit and P1 stays visible.
    writeScriptedTable(
        "rule-new-version-time-range",
        PAST_MILLIS,
        new String[] {"P1 / P5"},
        Descriptors.newTable(
            "rule-new-version-time-range", newFamily("f", 1).setNewVersionBehavior(true)),
        fullScan().withEndTime(PAST_MILLIS + 3000));
    writeSnapshotPair();
  }

  private void writeScriptedTable(
      String name,
      long epochMillis,
      String[] rowScripts,
      TableDescriptor schema,
      ScanSpec... scanSpecs)
      throws Exception {
    try (var table = hbase.createTable(schema)) {
      MutationScript.apply(
          table,
          epochMillis,
          schema.getColumnFamilyNames().stream().map(Bytes::toString).toList(),
          rowScripts);
      corpus.addSnapshot(name, table, scanSpecs);
    }
  }

  /**
   * Writes the snapshots "before" and "after". Between them, the first region is unchanged, the
   * second gains a file, and the third is compacted and split.
   */
  private void writeSnapshotPair() throws Exception {
    var schema = Descriptors.newTable("pair", newFamily("f", 2));
    try (var table = hbase.createTable(schema, "row20", "row40")) {
      for (int i = 0; i < 60; i++) {
        table.put("row%02d".formatted(i), "f:a", PAST_MILLIS + 1000, "first " + i);
        table.put("row%02d".formatted(i), "f:b", PAST_MILLIS + 1000, "first " + i);
      }
      exportPairSnapshot(table, "before", PAST_MILLIS + 5000);

      for (String rowPrefix : List.of("row2", "row5")) {
        table.put(rowPrefix + "1", "f:a", PAST_MILLIS + 6000, "newer");
        table.put(rowPrefix + "2", "f:a", PAST_MILLIS, "back-dated");
        table.put(rowPrefix + "3", "f:a", PAST_MILLIS + 1000, "overwritten");
        table.put(rowPrefix + "4+", "f:a", PAST_MILLIS + 6000, "new row");
        table.mutate(new Delete(Bytes.toBytes(rowPrefix + "5"), PAST_MILLIS + 6000));
        table.mutate(
            new Delete(Bytes.toBytes(rowPrefix + "6"))
                .addColumns(Bytes.toBytes("f"), Bytes.toBytes("b"), PAST_MILLIS + 6000));
      }
      table.flush();
      table.compact(Bytes.toBytes("row50"), true);
      table.split(Bytes.toBytes("row50"));
      exportPairSnapshot(table, "after", PAST_MILLIS + 9000);
    }
  }

  private void exportPairSnapshot(LocalTable table, String name, long creationMillis)
      throws Exception {
    try (var clock = ThreadLocalClock.freezeAt(creationMillis)) {
      table.exportSnapshot(name, corpus.resolvePath("snapshots/pair"));
    }
    corpus.addExpectedScan("snapshots/pair", name, table, fullScan());
  }
}
