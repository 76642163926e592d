package generator;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * {@code sequence-files EXPECTED_FILE INPUT_DIR OUTPUT_DIR}: prints whether Hadoop reads the
 * records of EXPECTED_FILE from each file in INPUT_DIR, then writes those records to OUTPUT_DIR
 * with each available codec class.
 */
final class SequenceFilesCommand implements Command {
  private static final List<String> CODEC_CLASSES =
      List.of(
          "org.apache.hadoop.io.compress.DefaultCodec",
          "org.apache.hadoop.io.compress.DeflateCodec",
          "org.apache.hadoop.io.compress.BZip2Codec",
          "org.apache.hadoop.io.compress.SnappyCodec",
          "org.apache.hadoop.io.compress.Lz4Codec",
          "org.apache.hadoop.hbase.io.compress.aircompressor.SnappyCodec",
          "org.apache.hadoop.hbase.io.compress.aircompressor.Lz4Codec",
          "org.apache.hadoop.hbase.io.compress.aircompressor.LzoCodec",
          "org.apache.hadoop.hbase.io.compress.aircompressor.ZstdCodec",
          "org.apache.hadoop.hbase.io.compress.zstd.ZstdCodec",
          "org.apache.hadoop.hbase.io.compress.brotli.BrotliCodec",
          "io.airlift.compress.snappy.SnappyCodec",
          "io.airlift.compress.lz4.Lz4Codec",
          "io.airlift.compress.lzo.LzoCodec",
          "io.airlift.compress.zstd.ZstdCodec");

  private record Entry(BytesWritable key, BytesWritable value) {}

  private final Configuration conf = new Configuration();

  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(args, "EXPECTED_FILE", "INPUT_DIR", "OUTPUT_DIR");
    FileSystem localFs = FileSystem.getLocal(conf);
    localFs.setWriteChecksum(false);
    List<Entry> entries = readEntries(new Path(args.get(0)));
    for (FileStatus file : localFs.listStatus(new Path(args.get(1)))) {
      boolean isEqual = readEntries(file.getPath()).equals(entries);
      System.out.println(file.getPath().getName() + (isEqual ? " same" : " differs"));
    }
    for (String codec : CODEC_CLASSES) {
      for (CompressionType type : List.of(CompressionType.RECORD, CompressionType.BLOCK)) {
        writeEntries(new Path(args.get(2), codec + "-" + type), entries, type, codec);
      }
    }
  }

  private List<Entry> readEntries(Path path) throws IOException {
    List<Entry> entries = new ArrayList<>();
    try (var reader = new SequenceFile.Reader(conf, SequenceFile.Reader.file(path))) {
      while (true) {
        Entry entry = new Entry(new BytesWritable(), new BytesWritable());
        if (!reader.next(entry.key(), entry.value())) {
          return entries;
        }
        entries.add(entry);
      }
    }
  }

  private void writeEntries(Path path, List<Entry> entries, CompressionType type, String codecClass)
      throws IOException, ClassNotFoundException {
    var codec = (CompressionCodec) ReflectionUtils.newInstance(Class.forName(codecClass), conf);
    try (Writer writer =
        SequenceFile.createWriter(
            conf,
            Writer.file(path),
            Writer.keyClass(BytesWritable.class),
            Writer.valueClass(BytesWritable.class),
            Writer.compression(type, codec))) {
      for (Entry entry : entries) {
        writer.append(entry.key(), entry.value());
      }
    }
  }
}
