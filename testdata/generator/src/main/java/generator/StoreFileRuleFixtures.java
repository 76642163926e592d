package generator;

import static generator.Descriptors.newFamily;
import static generator.ScanSpec.fullScan;
import static generator.ThreadLocalClock.PAST_MILLIS;
import static org.apache.hadoop.hbase.regionserver.HStoreFile.BULKLOAD_TIME_KEY;
import static org.apache.hadoop.hbase.regionserver.HStoreFile.MAX_SEQ_ID_KEY;
import static org.apache.hadoop.hbase.regionserver.HStoreFile.SKIP_RESET_SEQ_ID;
import static org.apache.hadoop.hbase.regionserver.StoreFileWriter.ENABLE_HISTORICAL_COMPACTION_FILES;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.KeepDeletedCells;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.regionserver.CreateStoreFileWriterParams;
import org.apache.hadoop.hbase.regionserver.HStore;

/**
 * Writes the fixtures that determine which store files HBase reads, and which of two cells with the
 * same key takes precedence. In each precedence fixture, all rules of lower priority than the rule
 * under test favour the other cell. A cell's value describes the property that favours it.
 */
record StoreFileRuleFixtures(CorpusWriter corpus, LocalHBase hbase) {
  private static final byte[] FAMILY = toBytes("f");
  private static final byte[] QUALIFIER = toBytes("q");
  private static final byte[] FIRST_ROW = {};

  void writeAll() throws Exception {
    writePrecedenceFixture(
        "rule-cell-sequence-id",
        new StoreFileSpec("aa", newFlushInfo(10), newCell("r", 9, "higher cell id")),
        new StoreFileSpec("bb", newFlushInfo(20), newCell("r", 5, "higher file id")));
    writePrecedenceFixture(
        "rule-file-sequence-id",
        new StoreFileSpec("aa", newFlushInfo(20), newCell("r", 0, "higher file id, larger")),
        new StoreFileSpec("bb", newFlushInfo(10), newCell("r", 0, "smaller")));
    writePrecedenceFixture(
        "rule-file-size",
        new StoreFileSpec("aa_SeqId_7_", newBulkLoadInfo(PAST_MILLIS), newCell("r", 0, "smaller")),
        new StoreFileSpec(
            "bb_SeqId_7_",
            newBulkLoadInfo(PAST_MILLIS + 1),
            newCell("r", 0, "larger, loaded later")));
    writePrecedenceFixture(
        "rule-bulk-load-time",
        new StoreFileSpec(
            "aa_SeqId_7_", newBulkLoadInfo(PAST_MILLIS + 1), newCell("r", 0, "loaded later")),
        new StoreFileSpec(
            "bb_SeqId_7_", newBulkLoadInfo(PAST_MILLIS), newCell("r", 0, "greater name")));
    writePrecedenceFixture(
        "rule-file-name",
        new StoreFileSpec("aa", newFlushInfo(7), newCell("r", 0, "smaller name")),
        new StoreFileSpec("bb", newFlushInfo(7), newCell("r", 0, "greater name")));
    writePrecedenceFixture(
        "rule-sequence-id-in-name",
        new StoreFileSpec(
            "aa_SeqId_9_", newFlushInfo(1), newCell("r", 1, "9 in the name, 1 inside")),
        new StoreFileSpec("bb", newFlushInfo(5), newCell("r", 5, "5 inside")));
    // Row "kept" tests that cells keep their sequence ids. Row "raised" tests that the file's
    // sequence id is incremented.
    writePrecedenceFixture(
        "rule-skip-reset",
        new StoreFileSpec(
            "aa_SeqId_7_",
            Map.of(BULKLOAD_TIME_KEY, toBytes(PAST_MILLIS), SKIP_RESET_SEQ_ID, toBytes(true)),
            newCell("kept", 2, "cell id 2 in file 7+1"),
            newCell("raised", 3, "cell id 3 in file 7+1")),
        new StoreFileSpec(
            "bb",
            newFlushInfo(7),
            newCell("kept", 3, "cell id 3"),
            newCell("raised", 3, "file 7")));
    writeTopReference();
    writeBulkLoaded();
    writeHistorical();
    writeReplaced();
  }

  private record StoreFileSpec(String name, Map<byte[], byte[]> fileInfo, Cell... cells) {}

  private void writePrecedenceFixture(String name, StoreFileSpec... files) throws Exception {
    try (var table = hbase.createTable(Descriptors.newTable(name, newFamily("f", 1)))) {
      addStoreFiles(table, FIRST_ROW, files);
      corpus.addSnapshot(name, table);
    }
  }

  /**
   * Splits a region, then adds to each daughter a smaller file with the same sequence id as the
   * parent's file.
   */
  private void writeTopReference() throws Exception {
    try (var table =
        hbase.createTable(Descriptors.newTable("rule-top-reference", newFamily("f", 1)))) {
      addStoreFiles(
          table,
          FIRST_ROW,
          new StoreFileSpec(
              "aa",
              newFlushInfo(7),
              newCell("bottom", 0, "through the reference"),
              newCell("top", 0, "through the reference")));
      table.split(toBytes("middle"));
      for (String row : List.of("bottom", "top")) {
        addStoreFiles(
            table,
            toBytes(row),
            new StoreFileSpec("bb", newFlushInfo(7), newCell(row, 0, "smaller")));
      }
      corpus.addSnapshot("rule-top-reference", table);
    }
  }

  /** Alternates puts and real bulk loads. Each write covers one row fewer than the previous one. */
  private void writeBulkLoaded() throws Exception {
    try (var table = hbase.createTable(Descriptors.newTable("bulk-loaded", newFamily("f", 2)))) {
      for (String row : List.of("a", "b", "c", "d")) {
        table.put(row, "f:q", PAST_MILLIS, "put first");
      }
      bulkLoadRows(table, true, "loaded first", "b", "c", "d");
      table.put("c", "f:q", PAST_MILLIS, "put second");
      table.put("d", "f:q", PAST_MILLIS, "put second");
      bulkLoadRows(table, true, "loaded second", "d");
      bulkLoadRows(table, false, "loaded last, with no sequence id", "a", "d", "e");
      corpus.addSnapshot("bulk-loaded", table);
    }
  }

  /**
   * Writes both families with a compaction writer and historical files enabled, then disables the
   * setting for one family. The cells are appended to the writer directly, because only a
   * coprocessor would pass it versions beyond the family's maximum.
   */
  private void writeHistorical() throws Exception {
    var enabledFamily = newFamily("on", 1);
    var disabledFamily = newFamily("off", 1);
    for (var family : List.of(enabledFamily, disabledFamily)) {
      family
          .setKeepDeletedCells(KeepDeletedCells.TRUE)
          .setConfiguration(ENABLE_HISTORICAL_COMPACTION_FILES, "true");
    }
    try (var table =
        hbase.createTable(Descriptors.newTable("rule-historical", enabledFamily, disabledFamily))) {
      for (HStore store : table.findRegion(FIRST_ROW).getStores()) {
        writeAsCompaction(store);
      }
      disabledFamily.setConfiguration(ENABLE_HISTORICAL_COMPACTION_FILES, "false");
      table.reopen(Descriptors.newTable("rule-historical", enabledFamily, disabledFamily));
      table.mutate(
          new Delete(toBytes("surplus"))
              .addColumn(toBytes("on"), QUALIFIER, PAST_MILLIS + 2)
              .addColumn(toBytes("off"), QUALIFIER, PAST_MILLIS + 2));
      corpus.addSnapshot(
          "rule-historical",
          table,
          fullScan().withEndTime(PAST_MILLIS + 4),
          fullScan().withStartTime(PAST_MILLIS));
    }
  }

  private void writeAsCompaction(HStore store) throws IOException {
    byte[] family = store.getColumnFamilyDescriptor().getName();
    var writer =
        store
            .getStoreEngine()
            .createWriter(
                CreateStoreFileWriterParams.create()
                    .maxKeyCount(9)
                    .compression(Algorithm.NONE)
                    .isCompaction(true));
    writer.appendAll(
        List.of(
            new KeyValue(
                toBytes("deleted"), family, QUALIFIER, PAST_MILLIS + 5, KeyValue.Type.DeleteColumn),
            new KeyValue(
                toBytes("deleted"), family, QUALIFIER, PAST_MILLIS + 3, toBytes("historical"))));
    writer.appendAll(
        List.of(
            new KeyValue(
                toBytes("surplus"), family, QUALIFIER, PAST_MILLIS + 2, toBytes("deleted later")),
            new KeyValue(
                toBytes("surplus"), family, QUALIFIER, PAST_MILLIS + 1, toBytes("historical"))));
    writer.appendAll(
        List.of(
            new KeyValue(toBytes("untouched"), family, QUALIFIER, PAST_MILLIS, toBytes("live"))));
    writer.appendMetadata(1, true);
    writer.close();
    for (Path file : writer.getPaths()) {
      store.getRegionFileSystem().commitStoreFile(store.getColumnFamilyName(), file);
    }
  }

  /**
   * Simulates a crash during archiving: of two compacted files, the one that contains the puts
   * remains in the store.
   */
  private void writeReplaced() throws Exception {
    try (var table = hbase.createTable(Descriptors.newTable("rule-replaced", newFamily("f", 1)))) {
      var puts =
          new StoreFileSpec(
              "aa", newFlushInfo(1), newCell("deleted", 1, "old"), newCell("live", 1, "old"));
      var marker =
          new KeyValue(toBytes("deleted"), FAMILY, null, PAST_MILLIS, KeyValue.Type.DeleteFamily);
      addStoreFiles(table, FIRST_ROW, puts, new StoreFileSpec("bb", newFlushInfo(2), marker));
      table.compact(FIRST_ROW, true);
      writeStoreFile(table, FIRST_ROW, puts);
      table.exportSnapshot("rule-replaced", corpus.resolvePath("snapshots/rule-replaced"));
      table.reopen(table.getDescriptor());
      corpus.addExpectedScan("snapshots/rule-replaced", "rule-replaced", table, fullScan());
    }
  }

  private void bulkLoadRows(
      LocalTable table, boolean assignSequenceId, String value, String... rows) throws IOException {
    var cells = List.of(rows).stream().map(row -> newCell(row, 0, value)).toList();
    var file =
        hbase.writeBulkFile(table.getDescriptor().getColumnFamily(FAMILY), PAST_MILLIS, cells);
    table.bulkLoad(FIRST_ROW, FAMILY, assignSequenceId, List.of(file));
  }

  /** Writes {@code files} into the store that contains {@code row}, and reopens the table. */
  private void addStoreFiles(LocalTable table, byte[] row, StoreFileSpec... files)
      throws IOException {
    for (StoreFileSpec file : files) {
      writeStoreFile(table, row, file);
    }
    table.reopen(table.getDescriptor());
  }

  private void writeStoreFile(LocalTable table, byte[] row, StoreFileSpec file) throws IOException {
    var store = table.findRegion(row).getRegionFileSystem().getStoreDir("f");
    hbase.writeFile(
        new Path(store, file.name),
        table.getDescriptor().getColumnFamily(FAMILY),
        file.fileInfo,
        List.of(file.cells));
  }

  private static Map<byte[], byte[]> newFlushInfo(long sequenceId) {
    return Map.of(MAX_SEQ_ID_KEY, toBytes(sequenceId));
  }

  private static Map<byte[], byte[]> newBulkLoadInfo(long bulkLoadMillis) {
    return Map.of(BULKLOAD_TIME_KEY, toBytes(bulkLoadMillis));
  }

  private static Cell newCell(String row, long sequenceId, String value) {
    var cell = new KeyValue(toBytes(row), FAMILY, QUALIFIER, PAST_MILLIS, toBytes(value));
    cell.setSequenceId(sequenceId);
    return cell;
  }
}
