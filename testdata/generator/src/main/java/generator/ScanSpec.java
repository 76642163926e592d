package generator;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Scan options, represented both as hb2bt flags and as an HBase Scan. The default selects every
 * version of every cell.
 */
final class ScanSpec {
  final List<String> args = new ArrayList<>();
  private final Scan scan = new Scan().readAllVersions();
  private Long asOfMillis;

  static ScanSpec fullScan() {
    return new ScanSpec();
  }

  /** Sets the start row. {@code row} uses \xNN escapes, as on the command line. */
  ScanSpec withStartRow(String row) {
    scan.withStartRow(Bytes.toBytesBinary(row));
    return addFlag("--start-row", row);
  }

  ScanSpec withStopRow(String row) {
    scan.withStopRow(Bytes.toBytesBinary(row));
    return addFlag("--stop-row", row);
  }

  ScanSpec withStartTime(long millis) throws IOException {
    scan.setTimeRange(millis, scan.getTimeRange().getMax());
    return addFlag("--start-time", millis);
  }

  ScanSpec withEndTime(long millis) throws IOException {
    scan.setTimeRange(scan.getTimeRange().getMin(), millis);
    return addFlag("--end-time", millis);
  }

  ScanSpec withMaxVersions(int maxVersions) {
    scan.readVersions(maxVersions);
    return addFlag("--versions", maxVersions);
  }

  ScanSpec withFamilies(String... names) {
    for (String name : names) {
      scan.addFamily(Bytes.toBytes(name));
    }
    return addFlag("--families", String.join(",", names));
  }

  /**
   * Sets the time at which TTLs are evaluated. It affects only a source that scans on the calling
   * thread, such as a LocalTable.
   */
  ScanSpec withAsOf(long millis) {
    asOfMillis = millis;
    return addFlag("--as-of", millis);
  }

  List<Cell> scanCells(Scannable source) throws IOException {
    try (var clock = ThreadLocalClock.freezeAt(asOfMillis)) {
      return source.scan(new Scan(scan));
    }
  }

  private ScanSpec addFlag(String name, Object value) {
    args.add(name);
    args.add(value.toString());
    return this;
  }
}
