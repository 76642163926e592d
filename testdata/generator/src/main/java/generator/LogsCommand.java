package generator;

import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.ArrayBackedTag;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.RegionInfoBuilder;
import org.apache.hadoop.hbase.io.crypto.KeyProviderForTesting;
import org.apache.hadoop.hbase.shaded.protobuf.ProtobufUtil;
import org.apache.hadoop.hbase.shaded.protobuf.generated.WALProtos.FlushDescriptor.FlushAction;
import org.apache.hadoop.hbase.shaded.protobuf.generated.WALProtos.RegionEventDescriptor.EventType;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALEdit;
import org.apache.hadoop.hbase.wal.WALFactory;
import org.apache.hadoop.hbase.wal.WALKeyImpl;
import org.apache.hadoop.hbase.wal.WALPrettyPrinter;
import org.apache.hbase.thirdparty.com.google.protobuf.ByteString;
import org.apache.phoenix.hbase.index.wal.IndexedKeyValue;

/**
 * {@code logs OUT}: writes small write-ahead logs with HBase's writer, and the output of {@code
 * hbase wal} for them.
 */
class LogsCommand implements Command {
  static final String COMPRESSION = "hbase.regionserver.wal.enablecompression";
  private static final String ENCRYPTION = "hbase.regionserver.wal.encryption";
  private static final String CELL_CODEC = "hbase.regionserver.wal.codec";
  private static final String PHOENIX_CODEC =
      "org.apache.hadoop.hbase.regionserver.wal.IndexedWALEditCodec";
  private static final long MILLIS = ThreadLocalClock.PAST_MILLIS;
  private static final RegionInfo ORDERS = createRegion("shop:orders", "a,b");
  static final RegionInfo USERS = createRegion("users", "");

  private Configuration siteConf;
  private Path outputDirectory;

  @Override
  public void run(List<String> args) throws IOException {
    Command.checkArgumentCount(args, "OUT");
    siteConf = SiteConfiguration.create();
    outputDirectory = Files.createDirectories(Path.of(args.getFirst()));
    writeLogs();
  }

  void writeLogs() throws IOException {
    writeLog("plain", createEntries(), Map.of());
    writeLog("dictionary", createEntries(), Map.of(COMPRESSION, "true"));
    writeLog(
        "raw-tags",
        createEntries(),
        Map.of(COMPRESSION, "true", "hbase.regionserver.wal.tags.enablecompression", "false"));
    for (String codec : List.of("gz", "snappy", "lz4", "zstd")) {
      writeLog(
          "value-" + codec,
          createEntries(),
          Map.ofEntries(
              Map.entry(COMPRESSION, "true"),
              Map.entry("hbase.regionserver.wal.value.enablecompression", "true"),
              Map.entry("hbase.regionserver.wal.value.compression.type", codec)));
    }
    writeLog("evictions", createEvictionEntries(), Map.of(COMPRESSION, "true"));
    writeLog("phoenix", createPhoenixEntries(), Map.of(CELL_CODEC, PHOENIX_CODEC));
    writeLog(
        "phoenix-dictionary",
        createPhoenixEntries(),
        Map.of(CELL_CODEC, PHOENIX_CODEC, COMPRESSION, "true"));
    writeLog(
        "encrypted",
        createEntries().subList(1, 2),
        Map.of(
            ENCRYPTION, "true", "hbase.crypto.keyprovider", KeyProviderForTesting.class.getName()));

    printPlainLog("no-values", _ -> {});
    printPlainLog("row-keys", WALPrettyPrinter::setOutputOnlyRowKey);
    printPlainLog("table", printer -> printer.setTableFilter("users,absent"));
    printPlainLog("region", printer -> printer.setRegionFilter(USERS.getEncodedName()));
    printPlainLog("sequence", printer -> printer.setSequenceFilter(4));
    printPlainLog("row", printer -> printer.setRowFilter("row\\x00\\xFF"));
    printPlainLog("row-prefix", printer -> printer.setRowPrefixFilter("row"));
  }

  private void printPlainLog(String name, Consumer<WALPrettyPrinter> setFlags) throws IOException {
    var output = outputDirectory.resolve("plain." + name + ".txt");
    PrintLogsCommand.printLog(siteConf, outputDirectory.resolve("plain.wal"), output, setFlags);
  }

  void writeLog(String name, List<WAL.Entry> entries, Map<String, String> settings)
      throws IOException {
    var conf = new Configuration(siteConf);
    settings.forEach(conf::set);
    var log = outputDirectory.resolve(name + ".wal");
    var path = new org.apache.hadoop.fs.Path(log.toAbsolutePath().toUri());
    try (var writer = WALFactory.createWALWriter(path.getFileSystem(conf), path, conf)) {
      for (var entry : entries) {
        writer.append(entry);
      }
    }
    if (!settings.containsKey(ENCRYPTION)) {
      PrintLogsCommand.printLog(
          conf, log, outputDirectory.resolve(name + ".txt"), WALPrettyPrinter::enableValues);
    }
  }

  /** Returns entries with each cell type, each marker and each optional field of the key. */
  private static List<WAL.Entry> createEntries() {
    var server = ServerName.valueOf("host", 16020, MILLIS);
    Tag ttl = new ArrayBackedTag((byte) 8, toBytes(5000L));
    Tag custom = new ArrayBackedTag((byte) 200, "custom");
    var deletes = new WALEdit();
    for (var type : List.of("Delete", "DeleteColumn", "DeleteFamily", "DeleteFamilyVersion")) {
      var qualifier = toBytes(type.contains("Family") ? "" : "q");
      deletes.add(
          new KeyValue(toBytes("row"), toBytes("d"), qualifier, 7, KeyValue.Type.valueOf(type)));
    }
    var open =
        ProtobufUtil.toRegionEventDescriptor(
            EventType.REGION_OPEN, ORDERS, 2, server, createStoreFiles("0a"));
    var close =
        ProtobufUtil.toRegionEventDescriptor(
            EventType.REGION_CLOSE, ORDERS, 11, server, Map.of());
    var flush =
        ProtobufUtil.toFlushDescriptor(FlushAction.COMMIT_FLUSH, ORDERS, 6, createStoreFiles("0b"));
    var compaction =
        ProtobufUtil.toCompactionDescriptor(
            ORDERS, toBytes("d"), createPaths("0a", "0b"), createPaths("0c"), createPath("d"));
    var bulkLoad =
        ProtobufUtil.toBulkLoadDescriptor(
            ORDERS.getTable(),
            ByteString.copyFrom(ORDERS.getEncodedNameAsBytes()),
            createStoreFiles("0d_SeqId_9_"),
            Map.of("0d_SeqId_9_", 100L),
            9);
    return List.of(
        createEntry(ORDERS, 3, WALEdit.createRegionEventWALEdit(ORDERS, open)),
        createEntry(
            ORDERS,
            4,
            createEdit(
                createPut("row", "q", "value ".repeat(30), ttl, custom),
                createPut("row", "", "", custom),
                createPut("row\\x00\\xFF", "q", "\\x00\\x5C\\x80"))),
        createEntry(USERS, 4, createEdit(createPut("ada", "q", "v", ttl))),
        createEntry(ORDERS, 5, deletes),
        createEntry(USERS, 5, new WALEdit()),
        createEntry(ORDERS, 7, WALEdit.createFlushWALEdit(ORDERS, flush)),
        createEntry(ORDERS, 8, WALEdit.createCompaction(ORDERS, compaction)),
        createEntry(ORDERS, 900, WALEdit.createReplicationMarkerEdit(toBytes("marker"), MILLIS)),
        createEntry(ORDERS, 10, WALEdit.createBulkLoadEvent(ORDERS, bulkLoad)),
        createEntry(ORDERS, 11, WALEdit.createRegionEventWALEdit(ORDERS, close)));
  }

  /** Returns entries whose qualifiers exceed the 127 items of their dictionary. */
  private static List<WAL.Entry> createEvictionEntries() {
    var random = new Random(1);
    var entries = new ArrayList<WAL.Entry>();
    for (int sequenceId = 1; sequenceId <= 16; sequenceId++) {
      var edit = new WALEdit();
      for (int index = 0; index < 25; index++) {
        edit.add(createPut("r", Integer.toString(random.nextInt(220)), ""));
      }
      entries.add(createEntry(USERS, sequenceId, edit));
    }
    return entries;
  }

  /** Returns entries in which Phoenix's index updates precede, follow and replace data cells. */
  private static List<WAL.Entry> createPhoenixEntries() {
    var put = new Put(toBytes("index-row")).addColumn(toBytes("0"), toBytes("q"), 1, new byte[200]);
    var update = IndexedKeyValue.newIndexedKeyValue(toBytes("USERS_INDEX"), put);
    return List.of(
        createEntry(USERS, 1, createEdit(createPut("ada", "q", "1"), update)),
        createEntry(USERS, 2, createEdit(update, update)),
        createEntry(USERS, 3, createEdit(update, createPut("ada", "q", "2"))));
  }

  static WAL.Entry createEntry(RegionInfo region, long sequenceId, WALEdit edit) {
    var scopes = new TreeMap<byte[], Integer>(Bytes.BYTES_COMPARATOR);
    scopes.put(toBytes("scoped"), 1);
    var key =
        new WALKeyImpl(
            region.getEncodedNameAsBytes(),
            region.getTable(),
            sequenceId,
            MILLIS + sequenceId * 86_400_000,
            List.of(new UUID(1, 2)),
            3,
            4,
            null,
            scopes);
    if (sequenceId == 4) {
      key.addExtendedAttribute("tenant", toBytes("tenant-1"));
    }
    return new WAL.Entry(key, edit);
  }

  private static WALEdit createEdit(Cell... cells) {
    var edit = new WALEdit();
    List.of(cells).forEach(edit::add);
    return edit;
  }

  static Cell createPut(String row, String qualifier, String value, Tag... tags) {
    return new KeyValue(
        Bytes.toBytesBinary(row),
        toBytes("d"),
        toBytes(qualifier),
        MILLIS,
        Bytes.toBytesBinary(value),
        tags);
  }

  private static RegionInfo createRegion(String table, String startKey) {
    return RegionInfoBuilder.newBuilder(TableName.valueOf(table))
        .setStartKey(toBytes(startKey))
        .setRegionId(MILLIS)
        .build();
  }

  private static Map<byte[], List<org.apache.hadoop.fs.Path>> createStoreFiles(String name) {
    return Map.of(toBytes("d"), createPaths(name));
  }

  private static List<org.apache.hadoop.fs.Path> createPaths(String... names) {
    return List.of(names).stream().map(LogsCommand::createPath).toList();
  }

  private static org.apache.hadoop.fs.Path createPath(String name) {
    return new org.apache.hadoop.fs.Path(name);
  }
}
