package generator;

import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** A local file system that writes no .crc files and starts no chmod process for each file. */
public final class NoChecksumFileSystem extends LocalFileSystem {
  public NoChecksumFileSystem() {
    super(
        new RawLocalFileSystem() {
          @Override
          public void setPermission(Path path, FsPermission permission) {}
        });
    super.setWriteChecksum(false);
    super.setVerifyChecksum(false);
  }

  @Override
  public void setWriteChecksum(boolean ignored) {}
}
