package generator;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.file.StandardOpenOption.APPEND;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.GZIPOutputStream;

/**
 * Writes a test corpus: the sources, the index scans.jsonl, and the expected cells of each scan.
 */
final class CorpusWriter {
  private static final Gson JSON = new GsonBuilder().disableHtmlEscaping().create();

  private record IndexEntry(String source, List<String> args, String expected, int cells) {}

  private final Path root;
  private final Path indexFile;
  private final Map<String, Integer> scanCountBySource = new HashMap<>();

  /** Creates a corpus in {@code directory}, and throws if scans.jsonl already exists there. */
  CorpusWriter(String directory) throws IOException {
    root = Path.of(directory).toAbsolutePath();
    Files.createDirectories(root.resolve("expected"));
    indexFile = Files.createFile(root.resolve("scans.jsonl"));
  }

  Path resolvePath(String source) {
    return root.resolve(source);
  }

  /**
   * Exports a snapshot of {@code table} to snapshots/NAME, and adds the expected cells of a full
   * scan and of each of {@code scanSpecs}.
   */
  void addSnapshot(String name, TestTable table, ScanSpec... scanSpecs) throws Exception {
    table.exportSnapshot(name, resolvePath("snapshots/" + name));
    addExpectedScan("snapshots/" + name, name, table, ScanSpec.fullScan());
    for (ScanSpec scanSpec : scanSpecs) {
      addExpectedScan("snapshots/" + name, name, table, scanSpec);
    }
  }

  /**
   * Scans {@code oracle}, and stores the result as the expected cells of {@code source}. The {@code
   * snapshot} name is null if the source is not a snapshot.
   */
  void addExpectedScan(String source, String snapshot, Scannable oracle, ScanSpec scanSpec)
      throws IOException {
    var cells = scanSpec.scanCells(oracle);
    String name = source.replaceFirst("^snapshots/", "").replace('/', '-');
    int scanIndex = scanCountBySource.merge(name, 1, Integer::sum) - 1;
    String expectedPath = "expected/" + name + "." + scanIndex + ".tsv.gz";
    try (var out = new GZIPOutputStream(Files.newOutputStream(resolvePath(expectedPath)))) {
      out.write(TsvFormatter.formatCells(cells).getBytes(US_ASCII));
    }
    var args = new ArrayList<>(scanSpec.args);
    if (snapshot != null) {
      args.addAll(0, List.of("--snapshot", snapshot));
    }
    var entry = new IndexEntry(source, args, expectedPath, cells.size());
    Files.writeString(indexFile, JSON.toJson(entry) + "\n", APPEND);
    Watchdog.restart();
  }
}
