package generator;

import org.apache.hadoop.io.compress.BZip2Codec;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;
import org.apache.hadoop.io.compress.bzip2.BZip2DummyCompressor;
import org.apache.hadoop.io.compress.bzip2.BZip2DummyDecompressor;

/**
 * Hadoop's pure-Java BZIP2 codec, adapted for HBase. Hadoop's dummy compressor and decompressor
 * throw when HBase calls {@code finished()}, so this class overrides that method.
 */
public final class JavaBzip2Codec extends BZip2Codec {
  @Override
  public Compressor createCompressor() {
    return new BZip2DummyCompressor() {
      @Override
      public boolean finished() {
        return false;
      }
    };
  }

  @Override
  public Decompressor createDecompressor() {
    return new BZip2DummyDecompressor() {
      @Override
      public boolean finished() {
        return false;
      }
    };
  }
}
