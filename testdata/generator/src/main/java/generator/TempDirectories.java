package generator;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.fs.FileUtil;

/** Manages the temporary directory that the {@code run} script creates for this process. */
final class TempDirectories {
  private static final Path ROOT = Path.of(System.getProperty("generator.tempDirectory"));

  private TempDirectories() {}

  /** Creates an empty subdirectory, which is deleted when the process exits. */
  static Path create(String prefix) throws IOException {
    return Files.createTempDirectory(ROOT, prefix);
  }

  static void deleteAll() {
    FileUtil.fullyDelete(ROOT.toFile());
  }
}
