package org.apache.hadoop.hbase.mapreduce;

import java.io.IOException;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.io.MapFile;

/**
 * Hashes one region as a HashTable map task does. This class is in HBase's package because
 * HashTable.ResultHasher is package-private.
 */
public final class RegionHasher implements AutoCloseable {
  private static final int DEFAULT_BATCH_BYTES = 8000;

  private final HashTable.ResultHasher hasher = new HashTable.ResultHasher();
  private final MapFile.Writer hashWriter;

  public RegionHasher(byte[] startRow, MapFile.Writer hashWriter) {
    this.hashWriter = hashWriter;
    hasher.startBatch(new ImmutableBytesWritable(startRow));
  }

  public void addRow(Result row) throws IOException {
    if (hasher.getBatchSize() >= DEFAULT_BATCH_BYTES) {
      close();
      hasher.startBatch(new ImmutableBytesWritable(row.getRow()));
    }
    hasher.hashResult(row);
  }

  @Override
  public void close() throws IOException {
    hasher.finishBatch();
    hashWriter.append(hasher.getBatchStartKey(), hasher.getBatchHash());
  }
}
