package generator;

import java.io.IOException;
import java.util.Collection;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellComparator;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.io.hfile.CacheConfig;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.regionserver.HStoreFile;
import org.apache.hadoop.hbase.regionserver.StoreFileWriter;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.CommonFSUtils;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALFactory;

/**
 * An HBase root directory without servers. Callers operate on its HRegions directly, so an
 * operation takes milliseconds.
 */
final class LocalHBase {
  final Configuration conf = SiteConfiguration.create();
  final Path root = CommonFSUtils.getRootDir(conf);
  final FileSystem fs = root.getFileSystem(conf);

  /** A disabled write-ahead log, which stores no entries but still assigns sequence ids. */
  final WAL wal = new WALFactory(conf, "local").getWAL(null);

  LocalHBase() throws IOException {}

  LocalTable createTable(TableDescriptor descriptor, String... splitRows) throws IOException {
    return new LocalTable(this, descriptor, splitRows);
  }

  /** Writes {@code cells} to a staging HFile for a bulk load, as HFileOutputFormat2 does. */
  Path writeBulkFile(ColumnFamilyDescriptor family, long bulkLoadMillis, Collection<Cell> cells)
      throws IOException {
    var path = new Path(root, "staging/" + UUID.randomUUID().toString().replace("-", ""));
    writeFile(
        path, family, Map.of(HStoreFile.BULKLOAD_TIME_KEY, Bytes.toBytes(bulkLoadMillis)), cells);
    return path;
  }

  /**
   * Sorts {@code cells} and writes them to {@code path}, with the format settings of {@code family}
   * and exactly the entries of {@code fileInfo}.
   */
  void writeFile(
      Path path,
      ColumnFamilyDescriptor family,
      Map<byte[], byte[]> fileInfo,
      Collection<Cell> cells)
      throws IOException {
    var writer =
        newWriter(
            path,
            family,
            new HFileContextBuilder()
                .withIncludesMvcc(cells.stream().anyMatch(cell -> cell.getSequenceId() > 0))
                .withIncludesTags(cells.stream().anyMatch(cell -> cell.getTagsLength() > 0)));
    for (Cell cell : cells.stream().sorted(CellComparator.getInstance()).toList()) {
      writer.append(cell);
    }
    for (var entry : fileInfo.entrySet()) {
      writer.appendFileInfo(entry.getKey(), entry.getValue());
    }
    writer.appendTrackedTimestampsToMetadata();
    writer.close();
  }

  /**
   * Adds the format settings of {@code family} to {@code context}, and opens a writer for {@code
   * path}.
   */
  StoreFileWriter newWriter(Path path, ColumnFamilyDescriptor family, HFileContextBuilder context)
      throws IOException {
    context
        .withCompression(family.getCompressionType())
        .withDataBlockEncoding(family.getDataBlockEncoding())
        .withBlockSize(family.getBlocksize())
        .withCompressTags(family.isCompressTags());
    return new StoreFileWriter.Builder(conf, CacheConfig.DISABLED, fs)
        .withFilePath(path)
        .withBloomType(family.getBloomFilterType())
        .withFileContext(context.build())
        .build();
  }
}
