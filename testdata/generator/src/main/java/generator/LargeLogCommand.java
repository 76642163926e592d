package generator;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Map;
import java.util.Random;
import org.apache.hadoop.hbase.ArrayBackedTag;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALEdit;

/**
 * {@code large-log OUT}: writes a log whose rows and tags exceed the 32,767 items of their
 * dictionaries, and the output of {@code hbase wal} for it.
 */
final class LargeLogCommand extends LogsCommand {
  @Override
  void writeLogs() throws IOException {
    var random = new Random(1);
    var entries = new ArrayList<WAL.Entry>();
    for (int sequenceId = 1; sequenceId <= 800; sequenceId++) {
      var edit = new WALEdit();
      for (int index = 0; index < 100; index++) {
        var tag = new ArrayBackedTag((byte) 64, Integer.toString(random.nextInt(60_000)));
        edit.add(createPut(Integer.toString(random.nextInt(60_000)), "q", "", tag));
      }
      entries.add(createEntry(USERS, sequenceId, edit));
    }
    writeLog("large", entries, Map.of(COMPRESSION, "true"));
  }
}
