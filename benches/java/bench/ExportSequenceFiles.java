package bench;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.mapreduce.ResultSerialization;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;

/** Writes and reads sequence files as the map tasks of HBase's Export and Import do. */
final class ExportSequenceFiles {
  private static final Configuration CONF = BaselineJob.createConfiguration();

  static {
    CONF.setStrings(
        "io.serializations", CONF.get("io.serializations"), ResultSerialization.class.getName());
  }

  private ExportSequenceFiles() {}

  static void write(SnapshotReader snapshot, Path directory) throws Exception {
    for (var region : snapshot.regions) {
      var part = new Path(directory, "part-m-%05d".formatted(snapshot.regions.indexOf(region)));
      try (var writer =
          SequenceFile.createWriter(
              CONF,
              Writer.file(part),
              Writer.keyClass(ImmutableBytesWritable.class),
              Writer.valueClass(Result.class),
              Writer.compression(CompressionType.NONE))) {
        snapshot.scan(
            region,
            new Scan().readAllVersions(),
            row -> writer.append(new ImmutableBytesWritable(row.getRow()), row));
      }
    }
    directory.getFileSystem(CONF).createNewFile(new Path(directory, "_SUCCESS"));
  }

  static void read(String directory, SnapshotReader.RowConsumer consumer) throws Exception {
    var partPattern = new Path(directory, "part-*");
    for (var part : partPattern.getFileSystem(CONF).globStatus(partPattern)) {
      try (var reader = new SequenceFile.Reader(CONF, SequenceFile.Reader.file(part.getPath()))) {
        for (Object key = new ImmutableBytesWritable(); reader.next(key) != null; ) {
          consumer.accept((Result) reader.getCurrentValue((Object) null));
        }
      }
    }
  }
}
