package generator;

import static org.apache.hadoop.hbase.KeyValue.Type.Delete;
import static org.apache.hadoop.hbase.KeyValue.Type.DeleteColumn;
import static org.apache.hadoop.hbase.KeyValue.Type.DeleteFamily;
import static org.apache.hadoop.hbase.KeyValue.Type.DeleteFamilyVersion;

import java.util.List;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.EnvironmentEdgeManager;

/** Generates random cells from few rows, columns and timestamps, so that keys often collide. */
final class RandomCellGenerator {
  /** The candidate row keys, in ascending order. */
  static final List<String> ROWS =
      List.of("\\x00", "a", "a\\x00", "aa", "ab", "abc", "b", "row", "row1", "\\x80", "\\xFF\\xFF");

  private final SeededRandom random;
  private final List<String> rows;
  private final List<String> qualifiers;
  private int valueCount;

  RandomCellGenerator(SeededRandom random) {
    this.random = random;
    rows = ROWS.stream().filter(row -> row.equals("ab") || random.isOneIn(2)).toList();
    qualifiers = List.of("q", "", "q\\x00", "\\xFF").subList(0, random.nextIntInclusive(1, 4));
  }

  byte[] nextRow() {
    return Bytes.toBytesBinary(random.choose(rows));
  }

  /**
   * Returns a put. Non-empty values are unique, so a scan shows which of two equal keys took
   * precedence.
   */
  Cell nextPut(byte[] row, ColumnFamilyDescriptor family) {
    String value =
        random.isOneIn(20) ? "" : ++valueCount + "\t".repeat(random.chooseOneOf(0, 0, 1, 40));
    return createCell(row, family, KeyValue.Type.Put, Bytes.toBytes(value));
  }

  Cell nextDeleteMarker(byte[] row, ColumnFamilyDescriptor family) {
    var type =
        random.chooseOneOf(
            Delete,
            Delete,
            Delete,
            DeleteColumn,
            DeleteColumn,
            DeleteFamily,
            DeleteFamilyVersion,
            DeleteFamilyVersion);
    return createCell(row, family, type, null);
  }

  private Cell createCell(
      byte[] row, ColumnFamilyDescriptor family, KeyValue.Type type, byte[] value) {
    boolean isFamilyMarker = type == DeleteFamily || type == DeleteFamilyVersion;
    String qualifier = isFamilyMarker ? "" : random.choose(qualifiers);
    int clockSeconds =
        (int) ((EnvironmentEdgeManager.currentTime() - ThreadLocalClock.FUTURE_MILLIS) / 1000);
    int timestampSeconds = random.nextIntInclusive(0, clockSeconds);
    if (type == DeleteFamily || type == DeleteColumn) {
      // These markers delete all older cells, so a bias toward old timestamps keeps the table from
      // becoming empty.
      timestampSeconds = random.nextIntInclusive(0, timestampSeconds);
    }
    return new KeyValue(
        row,
        family.getName(),
        Bytes.toBytesBinary(qualifier),
        ThreadLocalClock.FUTURE_MILLIS + 1000L * timestampSeconds,
        type,
        value);
  }
}
