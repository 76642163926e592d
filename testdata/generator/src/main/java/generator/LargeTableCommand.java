package generator;

import static generator.ThreadLocalClock.PAST_MILLIS;
import static org.apache.hadoop.hbase.KeyValue.Type.DeleteColumn;
import static org.apache.hadoop.hbase.KeyValue.Type.DeleteFamily;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.io.compress.Compression.Algorithm;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;

/**
 * {@code large-table}: writes a benchmark snapshot of the given size, with four regions and one
 * version per column.
 */
final class LargeTableCommand implements Command {
  private static final int REGION_COUNT = 4;
  private static final byte[] FAMILY = toBytes("f");

  /** The combined size of a row key, the family name and a timestamp. */
  private static final int KEY_BYTES = 16 + 1 + 8;

  private static final int DAY_MILLIS = 86_400_000;

  private final SeededRandom random = new SeededRandom(1);
  private final List<byte[]> dictionary =
      Stream.generate(() -> generateWord(random.nextIntInclusive(14, 34))).limit(64).toList();
  private List<byte[]> qualifiers;
  private int valueBytes;

  @Override
  public void run(List<String> args) throws Exception {
    Command.checkArgumentCount(
        args, "OUT", "MEGABYTES", "COLUMNS", "VALUE_BYTES", "FILES", "CODEC", "ENCODING");
    String qualifierFormat = "c%0" + args.get(2).length() + "d";
    qualifiers =
        IntStream.range(0, Integer.parseInt(args.get(2)))
            .mapToObj(column -> toBytes(qualifierFormat.formatted(column)))
            .toList();
    valueBytes = Integer.parseInt(args.get(3));
    long rowBytes = (long) qualifiers.size() * (KEY_BYTES + qualifiers.get(0).length + valueBytes);
    long rowsPerRegion =
        Math.max(1, Long.parseLong(args.get(1)) * 1_000_000 / REGION_COUNT / rowBytes);
    var family =
        Descriptors.newFamily("f", 1)
            .setCompressionType(Algorithm.valueOf(args.get(5)))
            .setDataBlockEncoding(DataBlockEncoding.valueOf(args.get(6)));

    var hbase = new LocalHBase();
    var table = hbase.createTable(Descriptors.newTable("large", family), "4", "8", "c");
    for (long region = 0; region < REGION_COUNT; region++) {
      long firstKey = region << 62;
      Path storeDirectory =
          table.findRegion(formatRowKey(firstKey)).getRegionFileSystem().getStoreDir("f");
      var writers = new ArrayList<StoreFileWriter>();
      for (int i = Integer.parseInt(args.get(4)); i > 0; i--) {
        var path = new Path(storeDirectory, "%032x".formatted(region * 1000 + writers.size()));
        writers.add(hbase.newWriter(path, family.build(), new HFileContextBuilder()));
      }
      writeStore(writers, firstKey, rowsPerRegion);
    }
    table.exportSnapshot("large", java.nio.file.Path.of(args.get(0)));
  }

  private void writeStore(List<StoreFileWriter> writers, long firstKey, long rowsPerRegion)
      throws IOException {
    long keyStride = (1L << 62) / rowsPerRegion;
    for (long row = 0; row < rowsPerRegion; row++) {
      writeRow(
          writers,
          formatRowKey(
              firstKey + row * keyStride + random.nextIntInclusive(0, 1 << 30) % keyStride));
      if (row % 10_000 == 0) {
        Watchdog.restart();
      }
    }
    for (StoreFileWriter writer : writers) {
      writer.appendMetadata(writers.indexOf(writer) + 1, false);
      writer.close();
    }
  }

  /**
   * Writes {@code row} to a random file. Each newer file may update the row, delete one column or
   * delete the row.
   */
  private void writeRow(List<StoreFileWriter> writers, byte[] row) throws IOException {
    int firstFileIndex = random.nextIntInclusive(0, writers.size() - 1);
    for (int fileIndex = firstFileIndex; fileIndex < writers.size(); fileIndex++) {
      StoreFileWriter writer = writers.get(fileIndex);
      long timestamp =
          PAST_MILLIS + (long) fileIndex * DAY_MILLIS + random.nextIntInclusive(0, DAY_MILLIS - 1);
      int percent = fileIndex == firstFileIndex ? 0 : random.nextIntInclusive(1, 100);
      if (percent <= 15) {
        for (byte[] qualifier : qualifiers) {
          if (fileIndex == firstFileIndex || random.isOneIn(2)) {
            writer.append(new KeyValue(row, FAMILY, qualifier, timestamp, generateValue()));
          }
        }
      } else if (percent <= 18) {
        writer.append(
            new KeyValue(row, FAMILY, random.choose(qualifiers), timestamp, DeleteColumn));
      } else if (percent == 19) {
        writer.append(new KeyValue(row, FAMILY, null, timestamp, DeleteFamily));
      }
    }
  }

  /**
   * Alternates random words with dictionary words, so that Snappy compresses the value to about
   * half its size.
   */
  private byte[] generateValue() {
    var value = new byte[valueBytes];
    boolean isRandomWord = true;
    for (int offset = 0; offset < valueBytes; isRandomWord = !isRandomWord) {
      byte[] word =
          isRandomWord ? generateWord(random.nextIntInclusive(6, 17)) : random.choose(dictionary);
      int length = Math.min(word.length, valueBytes - offset);
      System.arraycopy(word, 0, value, offset, length);
      offset += length;
    }
    return value;
  }

  /** Returns printable ASCII without backslashes, which escaping leaves unchanged. */
  private byte[] generateWord(int length) {
    var word = new byte[length];
    for (int i = 0; i < length; i++) {
      word[i] = (byte) random.nextIntInclusive('#', '[');
    }
    return word;
  }

  private static byte[] formatRowKey(long number) {
    return toBytes(HexFormat.of().toHexDigits(number));
  }
}
