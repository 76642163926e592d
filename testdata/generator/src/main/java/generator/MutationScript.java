package generator;

import java.io.IOException;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.security.visibility.CellVisibility;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Applies mutation scripts in the notation of testdata/README.md. Each script is also the key of
 * the row that it writes.
 */
final class MutationScript {
  private static final Pattern STEP_PATTERN =
      Pattern.compile("([PDCVF])(\\d+)(?:~(\\d+))?(?::(\\S+))?");
  private static final byte[] QUALIFIER = Bytes.toBytes("q");

  private MutationScript() {}

  /** Applies {@code rowScripts} in lockstep, so that the rows share flushes and store files. */
  static void apply(TestTable table, long epochMillis, List<String> families, String... rowScripts)
      throws IOException {
    for (int phase = 0, activeRowCount = 1; activeRowCount > 0; phase++) {
      activeRowCount = 0;
      for (String row : rowScripts) {
        String[] phases = row.split(" / ");
        if (phase >= phases.length) {
          continue;
        }
        activeRowCount++;
        String[] steps = phases[phase].split(" ");
        for (int i = 0; i < steps.length; i++) {
          String value = "flush " + phase + " step " + i;
          for (String family : families) {
            table.mutate(parseMutation(row, family, epochMillis, steps[i], value));
          }
        }
      }
      if (activeRowCount > 0) {
        table.flush();
      }
    }
  }

  private static Mutation parseMutation(
      String rowScript, String familyName, long epochMillis, String stepText, String value) {
    var step = STEP_PATTERN.matcher(stepText);
    if (!step.matches()) {
      throw new IllegalArgumentException(
          "invalid step " + stepText + " in row script " + rowScript);
    }
    byte[] row = Bytes.toBytes(rowScript);
    byte[] family = Bytes.toBytes(familyName);
    long timestamp = epochMillis + 1000 * Long.parseLong(step.group(2));
    Mutation mutation =
        switch (step.group(1)) {
          case "P" -> new Put(row).addColumn(family, QUALIFIER, timestamp, Bytes.toBytes(value));
          case "D" -> new Delete(row).addColumn(family, QUALIFIER, timestamp);
          case "C" -> new Delete(row).addColumns(family, QUALIFIER, timestamp);
          case "V" -> new Delete(row).addFamilyVersion(family, timestamp);
          default -> new Delete(row).addFamily(family, timestamp);
        };
    if (step.group(3) != null) {
      mutation.setTTL(1000 * Long.parseLong(step.group(3)));
    }
    if (step.group(4) != null) {
      mutation.setCellVisibility(new CellVisibility(step.group(4)));
    }
    return mutation;
  }
}
