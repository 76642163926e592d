package generator;

import java.io.EOFException;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.TimeZone;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.wal.WALPrettyPrinter;

/** {@code print-logs OUT FILE...}: writes {@code hbase wal -p} of the Nth file to OUT/N, from 0. */
final class PrintLogsCommand implements Command {
  @Override
  public void run(List<String> args) throws IOException {
    if (args.size() < 2) {
      throw new IllegalArgumentException("expected the arguments OUT FILE...");
    }
    var conf = SiteConfiguration.create();
    var outputDirectory = Files.createDirectories(Path.of(args.getFirst()));
    for (int index = 1; index < args.size(); index++) {
      var output = outputDirectory.resolve(Integer.toString(index - 1));
      printLog(conf, Path.of(args.get(index)), output, WALPrettyPrinter::enableValues);
    }
  }

  /** Runs {@code hbase wal} on {@code log}, in UTC and with the flags that {@code setFlags} sets. */
  static void printLog(
      Configuration conf, Path log, Path output, Consumer<WALPrettyPrinter> setFlags)
      throws IOException {
    TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
    try (var stream = new PrintStream(output.toFile())) {
      var printer =
          new WALPrettyPrinter(
              false, false, -1, new HashSet<>(), null, null, null, false, false, stream);
      setFlags.accept(printer);
      printer.processFile(conf, new org.apache.hadoop.fs.Path(log.toAbsolutePath().toUri()));
    } catch (EOFException _) {
      // HBase throws this after the last complete entry of a log without a trailer.
    }
  }
}
