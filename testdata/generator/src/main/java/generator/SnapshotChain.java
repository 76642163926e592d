package generator;

import java.io.IOException;
import java.util.List;
import java.util.function.Predicate;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Exports the snapshots "1", "2" and "3" of one small table. Between two snapshots, cells of each
 * of the chain's kinds are added, overwritten and deleted.
 */
final class SnapshotChain {
  private enum Kind {
    PLAIN,
    CELL_TTL,
    NANOSECONDS
  }

  private static final List<List<Kind>> KINDS_BY_CHAIN =
      List.of(
          List.of(Kind.PLAIN),
          List.of(Kind.PLAIN),
          List.of(Kind.PLAIN, Kind.CELL_TTL),
          List.of(Kind.PLAIN, Kind.NANOSECONDS),
          List.of(Kind.values()),
          List.of(Kind.values()));

  private static final int ROW_COUNT = 8;
  private static final long PHASE_MILLIS = 100_000;
  private static final long NANOS_PER_MILLI = 1_000_000;

  /** 500 years, so that no cell expires. */
  private static final long TTL_MILLIS = 500L * 365 * 24 * 3600 * 1000;

  private static final String TTL_VALUE_PREFIX = "ttl";

  private final CorpusWriter corpus;
  private final int number;
  private final String name;
  private final List<Kind> kinds;
  private final SeededRandom random;
  private final LocalTable table;
  private long phaseStartMillis = ThreadLocalClock.PAST_MILLIS;
  private int putCount;

  SnapshotChain(CorpusWriter corpus, LocalHBase hbase, int number) throws IOException {
    this.corpus = corpus;
    this.number = number;
    name = "chain-" + number;
    kinds = KINDS_BY_CHAIN.get(number - 1);
    random = new SeededRandom(number);
    var descriptor =
        Descriptors.newTable(
            name,
            Descriptors.newFamily("all", Descriptors.ALL_VERSIONS),
            Descriptors.newFamily("two", 2));
    table = hbase.createTable(descriptor, "row3", "row6");
  }

  void write() throws IOException {
    try (table) {
      for (int snapshot = 1; snapshot <= 3; snapshot++) {
        try (var clock = ThreadLocalClock.freezeAt(phaseStartMillis + PHASE_MILLIS - 1)) {
          if (snapshot == 1) {
            for (int i = 0; i < 24; i++) {
              addColumnVersion(kinds.get(i % kinds.size()), ROW_COUNT);
            }
          } else {
            applyChanges();
          }
          table.exportSnapshot(Integer.toString(snapshot), corpus.resolvePath(name));
        }
        corpus.addExpectedScan(name, Integer.toString(snapshot), table, ScanSpec.fullScan());
        phaseStartMillis += PHASE_MILLIS;
      }
    }
  }

  /** In a chain with an odd number, the last region does not change. */
  private void applyChanges() throws IOException {
    int rowCount = number % 2 == 1 ? 6 : ROW_COUNT;
    for (Kind kind : kinds) {
      Predicate<Cell> isCandidate =
          cell -> getKind(cell) == kind && CellUtil.cloneRow(cell)[3] - '0' < rowCount;
      addColumnVersion(kind, rowCount);
      Cell updated = chooseCell(isCandidate);
      putCell(updated, nextTimestamp(kind), kind);
      Cell overwritten = chooseCell(isCandidate);
      // An overwrite can also add or remove a cell TTL.
      boolean changesKind =
          kind != Kind.NANOSECONDS && kinds.contains(Kind.CELL_TTL) && random.isOneIn(3);
      Kind otherKind = kind == Kind.PLAIN ? Kind.CELL_TTL : Kind.PLAIN;
      putCell(overwritten, overwritten.getTimestamp(), changesKind ? otherKind : kind);
      for (int count = kind == Kind.PLAIN ? 2 : 1; count > 0; count--) {
        Cell deleted = chooseCell(isCandidate);
        table.mutate(
            new Delete(CellUtil.cloneRow(deleted))
                .addColumn(
                    CellUtil.cloneFamily(deleted),
                    CellUtil.cloneQualifier(deleted),
                    deleted.getTimestamp()));
      }
    }
    if (random.isOneIn(2)) {
      table.flush();
      table.compact(Bytes.toBytes("row0"), true);
    }
  }

  private Cell chooseCell(Predicate<Cell> filter) throws IOException {
    return random.choose(ScanSpec.fullScan().scanCells(table).stream().filter(filter).toList());
  }

  /** The row key ends with the chain's number, so no two chains share a row. */
  private void addColumnVersion(Kind kind, int rowCount) throws IOException {
    String row = "row" + random.nextIntInclusive(0, rowCount - 1) + "-" + number;
    // Most nanosecond timestamps have a column of their own.
    String qualifier = kind == Kind.NANOSECONDS && !random.isOneIn(4) ? "n" : "q";
    String column = random.chooseOneOf("all", "two") + ":" + qualifier;
    putCell(row, column, nextTimestamp(kind), kind);
  }

  private void putCell(Cell sameColumn, long timestamp, Kind kind) throws IOException {
    String column =
        Bytes.toString(CellUtil.cloneFamily(sameColumn))
            + ":"
            + Bytes.toString(CellUtil.cloneQualifier(sameColumn));
    putCell(Bytes.toString(CellUtil.cloneRow(sameColumn)), column, timestamp, kind);
  }

  private void putCell(String row, String column, long timestamp, Kind kind) throws IOException {
    putCount++;
    // Some values repeat, so that a value does not identify a version.
    String value = random.isOneIn(6) ? "same" : Integer.toString(putCount);
    boolean hasTtl = kind == Kind.CELL_TTL;
    Put put = TestTable.newPut(row, column, timestamp, (hasTtl ? TTL_VALUE_PREFIX : "v") + value);
    table.mutate(hasTtl ? put.setTTL(TTL_MILLIS) : put);
  }

  private long nextTimestamp(Kind kind) {
    long millis = phaseStartMillis + 1000L * putCount % PHASE_MILLIS;
    return kind == Kind.NANOSECONDS ? millis * NANOS_PER_MILLI : millis;
  }

  private static Kind getKind(Cell cell) {
    if (cell.getTimestamp() >= ThreadLocalClock.PAST_MILLIS * NANOS_PER_MILLI) {
      return Kind.NANOSECONDS;
    }
    boolean hasTtl = Bytes.toString(CellUtil.cloneValue(cell)).startsWith(TTL_VALUE_PREFIX);
    return hasTtl ? Kind.CELL_TTL : Kind.PLAIN;
  }
}
