package generator;

import static generator.Descriptors.newFamily;
import static generator.ScanSpec.fullScan;
import static generator.ThreadLocalClock.PAST_MILLIS;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Delete;

/**
 * Writes tables in which HBase returns a deleted cell because of a bug that HBaseBugFilter or
 * LocalTable describes. The expected cells come from a control table, which differs only in a
 * property that should not affect the scan result.
 */
record HBaseBugFixtures(CorpusWriter corpus, LocalHBase hbase) {
  private static final byte[] FAMILY = toBytes("f");
  private static final byte[] ROW = toBytes("row");

  void writeAll() throws Exception {
    writeSkippedMarker();
    writeEmptyQualifier();
    writeSharedSequenceId();
    writeCellOutsideRegion();
  }

  /** The control table has larger blocks. */
  private void writeSkippedMarker() throws IOException {
    String name = "fault-skipped-marker";
    try (var table = createTable(name, newFamily("f", 1).setBlocksize(200));
        var control = createTable("control", newFamily("f", 1))) {
      for (var target : List.of(table, control)) {
        target.put("row", "f:q", PAST_MILLIS + 1, "deleted");
        target.put("row", "f:", PAST_MILLIS + 9, "newest");
        target.flush();
        target.put("row", "f:", PAST_MILLIS + 8, "surplus");
        target.mutate(new Delete(ROW).addFamily(FAMILY, PAST_MILLIS + 5));
        target.put("first", "f:q", PAST_MILLIS, "");
        for (String row : List.of("y", "z")) {
          target.put(row, "f:q", PAST_MILLIS, "fills a block ".repeat(14));
        }
      }
      addFixture(name, table, control);
    }
  }

  /** The control table uses a non-empty qualifier. */
  private void writeEmptyQualifier() throws IOException {
    String name = "fault-empty-qualifier";
    var family = newFamily("f", 2).setNewVersionBehavior(true);
    try (var table = createTable(name, family);
        var control = createTable("control", family)) {
      for (var target : List.of(table, control)) {
        String column = target == table ? "f:" : "f:q";
        target.put("row", column, PAST_MILLIS + 4, "deleted");
        target.flush();
        target.mutate(new Delete(ROW).addFamily(FAMILY, PAST_MILLIS + 5));
        target.flush();
        target.put("row", column, PAST_MILLIS + 3, "written after the delete");
      }
      addFixture(
          name,
          table,
          scan -> control.scan(scan).stream().map(HBaseBugFixtures::removeQualifier).toList());
    }
  }

  /** The control table receives each delete marker in a separate mutation. */
  private void writeSharedSequenceId() throws IOException {
    String name = "fault-shared-sequence-id";
    var family = newFamily("f", 2).setNewVersionBehavior(true);
    try (var table = createTable(name, family);
        var control = createTable("control", family)) {
      for (var target : List.of(table, control)) {
        target.put("row", "f:q", PAST_MILLIS + 4, "deleted");
        target.put("row", "f:q", PAST_MILLIS + 6, "live");
        target.flush();
      }
      var newer = new KeyValue(ROW, FAMILY, null, PAST_MILLIS + 5, KeyValue.Type.DeleteFamily);
      var older = new KeyValue(ROW, FAMILY, null, PAST_MILLIS + 2, KeyValue.Type.DeleteFamily);
      table.mutate(new Delete(ROW).add(newer).add(older));
      control.mutate(new Delete(ROW).add(newer));
      control.mutate(new Delete(ROW).add(older));
      addFixture(name, table, control);
    }
  }

  /**
   * The control table has larger blocks. In the fixture table, the index key of the second block is
   * "row".
   */
  private void writeCellOutsideRegion() throws IOException {
    String name = "fault-stray-cell";
    try (var table = createTable(name, newFamily("f", 1).setBlocksize(16));
        var control = createTable("control", newFamily("f", 1))) {
      for (var target : List.of(table, control)) {
        target.put("rov", "f:q", PAST_MILLIS, "before the scan");
        target.put("roz", "f:q", PAST_MILLIS, "deleted");
        target.put("z", "f:q", PAST_MILLIS, "live");
        target.flush();
        target.split(toBytes("roz"));
        target.mutate(new Delete(toBytes("roz")).addFamily(FAMILY, PAST_MILLIS));
      }
      addFixture(name, table, control);
    }
  }

  private LocalTable createTable(String name, ColumnFamilyDescriptorBuilder family)
      throws IOException {
    return hbase.createTable(Descriptors.newTable(name, family));
  }

  private void addFixture(String name, LocalTable table, Scannable control) throws IOException {
    table.exportSnapshot(name, corpus.resolvePath("snapshots/" + name));
    // HBase skips cells only within a block that it reached by a seek, so the scan needs a start
    // row.
    var scanSpec = fullScan().withStartRow("row");
    if (!TsvFormatter.formatCells(scanSpec.scanCells(table)).contains("\tdeleted\n")) {
      throw new IllegalStateException("fixture " + name + " no longer reproduces its HBase bug");
    }
    corpus.addExpectedScan("snapshots/" + name, name, control, scanSpec);
  }

  private static Cell removeQualifier(Cell cell) {
    return new KeyValue(
        CellUtil.cloneRow(cell), FAMILY, null, cell.getTimestamp(), CellUtil.cloneValue(cell));
  }
}
