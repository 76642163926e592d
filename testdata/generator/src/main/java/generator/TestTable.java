package generator;

import java.io.IOException;
import java.nio.file.Path;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.util.Bytes;

/** An HBase table, with or without a cluster. Automatic compaction is disabled. */
interface TestTable extends Scannable {
  void mutate(Mutation mutation) throws IOException;

  void flush() throws IOException;

  /** Takes a snapshot and exports it to {@code directory} in ExportSnapshot's layout. */
  void exportSnapshot(String snapshot, Path directory) throws Exception;

  /**
   * Writes one cell. {@code column} is family:qualifier. The row, qualifier and value may contain
   * \xNN escapes.
   */
  default void put(String row, String column, long timestamp, String value) throws IOException {
    mutate(newPut(row, column, timestamp, value));
  }

  static Put newPut(String row, String column, long timestamp, String value) {
    String[] parts = column.split(":", 2);
    return new Put(Bytes.toBytesBinary(row))
        .addColumn(
            Bytes.toBytes(parts[0]),
            Bytes.toBytesBinary(parts[1]),
            timestamp,
            Bytes.toBytesBinary(value));
  }
}
