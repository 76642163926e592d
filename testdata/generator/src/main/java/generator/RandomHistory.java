package generator;

import static generator.RandomCellGenerator.ROWS;
import static generator.ThreadLocalClock.FUTURE_MILLIS;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Applies a seeded random sequence of operations to one table, and exports the snapshots "before"
 * and "after".
 */
final class RandomHistory {
  private static final int RANDOM_SCAN_COUNT = 4;

  /** The batch id shared by all files that are bulk-loaded without a sequence id. */
  private static final long UNSEQUENCED_BATCH_ID = -1;

  private final CorpusWriter corpus;
  private final LocalHBase hbase;
  private final String name;
  private final SeededRandom random;
  private final RandomSchema schema;
  private final RandomCellGenerator cellGenerator;
  private final HBaseBugFilter bugFilter;
  private final LocalTable table;
  private long batchId;

  RandomHistory(CorpusWriter corpus, LocalHBase hbase, long seed) throws IOException {
    this.corpus = corpus;
    this.hbase = hbase;
    name = "history-" + seed;
    random = new SeededRandom(seed);
    boolean allowsRetention = !random.isOneIn(3);
    schema = new RandomSchema(random, name, allowsRetention);
    cellGenerator = new RandomCellGenerator(random);
    bugFilter = new HBaseBugFilter(allowsRetention);
    table =
        random.isOneIn(3)
            ? hbase.createTable(schema.getDescriptor(), random.choose(ROWS))
            : hbase.createTable(schema.getDescriptor());
  }

  void write() throws IOException {
    try (table) {
      runPhase("before", 8, random.nextIntInclusive(30, 150));
      runPhase("after", 12, random.chooseOneOf(0, 3, 15, 40, 80, 80));
    }
  }

  /**
   * Applies {@code operationCount} operations with the clock frozen {@code clockSeconds} after
   * FUTURE_MILLIS, then exports {@code snapshot} and adds its expected scans.
   */
  private void runPhase(String snapshot, int clockSeconds, int operationCount) throws IOException {
    long nowMillis = FUTURE_MILLIS + 1000L * clockSeconds;
    try (var clock = ThreadLocalClock.freezeAt(nowMillis)) {
      if (snapshot.equals("after") && random.isOneIn(3)) {
        alterSchema();
      }
      for (int i = 0; i < operationCount; i++) {
        applyRandomOperation(nowMillis);
      }
      table.exportSnapshot(snapshot, corpus.resolvePath(name));
    }
    corpus.addExpectedScan(
        name, snapshot, table::scanWithinRegionBounds, ScanSpec.fullScan().withAsOf(nowMillis));
    for (int i = 0; i < RANDOM_SCAN_COUNT; i++) {
      corpus.addExpectedScan(
          name, snapshot, table::scanWithinRegionBounds, createRandomScanSpec(clockSeconds));
    }
  }

  private void applyRandomOperation(long nowMillis) throws IOException {
    byte[] row = cellGenerator.nextRow();
    batchId++;
    int sample = random.nextIntInclusive(1, 200);
    if (sample <= 135) {
      applyRandomPut(row);
    } else if (sample <= 177) {
      applyRandomDelete(row);
    } else if (sample <= 188) {
      table.findRegion(row).flush(true);
    } else if (sample <= 192) {
      applyRandomBulkLoad(row, nowMillis);
    } else if (sample <= 196) {
      table.compact(row, random.isOneIn(2));
    } else if (sample <= 198) {
      table.split(Bytes.toBytesBinary(random.choose(ROWS)));
    } else if (sample == 199) {
      table.merge(row);
    } else {
      alterSchema();
    }
  }

  private void alterSchema() throws IOException {
    schema.applyRandomChange();
    table.reopen(schema.getDescriptor());
  }

  private void applyRandomPut(byte[] row) throws IOException {
    var put = new Put(row);
    for (int count = random.nextIntInclusive(1, 3); count > 0; count--) {
      var family = chooseFamily();
      Cell cell = cellGenerator.nextPut(row, family);
      if (bugFilter.tryAccept(cell, family, batchId)) {
        put.add(cell);
      }
    }
    if (random.isOneIn(8)) {
      put.setTTL(1000L * random.nextIntInclusive(1, 14));
    }
    applyIfNotEmpty(put);
  }

  private void applyRandomDelete(byte[] row) throws IOException {
    var delete = new Delete(row);
    for (int count = random.chooseOneOf(1, 1, 1, 2); count > 0; count--) {
      var family = chooseFamily();
      Cell marker = cellGenerator.nextDeleteMarker(row, family);
      if (bugFilter.tryAccept(marker, family, batchId)) {
        delete.add(marker);
      }
    }
    applyIfNotEmpty(delete);
  }

  /** Skips an empty mutation: HBase rejects an empty Put, and an empty Delete deletes the row. */
  private void applyIfNotEmpty(Mutation mutation) throws IOException {
    if (!mutation.isEmpty()) {
      table.mutate(mutation);
    }
  }

  private void applyRandomBulkLoad(byte[] anchorRow, long nowMillis) throws IOException {
    var family = chooseFamily();
    var region = table.findRegion(anchorRow).getRegionInfo();
    boolean assignSequenceId = !random.isOneIn(8);
    var files = new ArrayList<Path>();
    for (int count = random.nextIntInclusive(1, 2); count > 0; count--) {
      List<Cell> cells =
          Stream.concat(Stream.of(anchorRow), Stream.generate(cellGenerator::nextRow))
              .limit(random.nextIntInclusive(1, 15))
              .filter(region::containsRow)
              .map(
                  row ->
                      random.isOneIn(8)
                          ? cellGenerator.nextDeleteMarker(row, family)
                          : cellGenerator.nextPut(row, family))
              .filter(
                  cell ->
                      bugFilter.tryAccept(
                          cell, family, assignSequenceId ? batchId : UNSEQUENCED_BATCH_ID))
              .toList();
      if (!cells.isEmpty()) {
        // Distinct bulk load times keep the random file names from deciding precedence.
        files.add(
            hbase.writeBulkFile(family, nowMillis - random.nextIntInclusive(0, 1_000_000), cells));
      }
    }
    if (!files.isEmpty()) {
      table.bulkLoad(anchorRow, family.getName(), assignSequenceId, files);
    }
  }

  private ScanSpec createRandomScanSpec(int clockSeconds) throws IOException {
    // Tests the TTL boundary: a cell is live at a whole second and expired 1 ms later.
    var scanSpec =
        ScanSpec.fullScan()
            .withAsOf(
                FUTURE_MILLIS
                    + 1000L * (clockSeconds + random.nextIntInclusive(0, 6))
                    + random.nextIntInclusive(0, 1));
    int startRowIndex = random.nextIntInclusive(0, ROWS.size() - 2);
    if (random.isOneIn(4)) {
      scanSpec.withStartRow(ROWS.get(startRowIndex));
    }
    if (random.isOneIn(4)) {
      scanSpec.withStopRow(ROWS.get(random.nextIntInclusive(startRowIndex + 1, ROWS.size() - 1)));
    }
    int startSeconds = random.nextIntInclusive(0, clockSeconds - 1);
    if (random.isOneIn(4)) {
      scanSpec.withStartTime(FUTURE_MILLIS + 1000L * startSeconds);
    }
    if (random.isOneIn(2)) {
      scanSpec.withEndTime(
          FUTURE_MILLIS + 1000L * random.nextIntInclusive(startSeconds + 1, clockSeconds + 1));
    }
    if (random.isOneIn(3)) {
      scanSpec.withMaxVersions(random.nextIntInclusive(1, 3));
    }
    if (random.isOneIn(5)) {
      scanSpec.withFamilies(chooseFamily().getNameAsString());
    }
    return scanSpec;
  }

  private ColumnFamilyDescriptor chooseFamily() {
    return random.chooseOneOf(table.getDescriptor().getColumnFamilies());
  }
}
