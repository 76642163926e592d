package generator;

import static generator.Descriptors.newFamily;
import static generator.ScanSpec.fullScan;
import static generator.ThreadLocalClock.PAST_MILLIS;
import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.mapreduce.Export;
import org.apache.hadoop.hbase.mapreduce.HashTable;
import org.apache.hadoop.hbase.mapreduce.Import;
import org.apache.hadoop.hbase.mapreduce.ImportTsv;
import org.apache.hadoop.util.Tool;

/** Writes the fixtures that are the output of HBase's Export, HashTable and ImportTsv tools. */
record MapReduceToolFixtures(CorpusWriter corpus, MiniCluster cluster) {
  private static final List<String> FAMILIES = List.of("d", "e");
  private static final String COMPRESS_OPTION = "-Dmapreduce.output.fileoutputformat.compress";

  void writeAll() throws Exception {
    // The split rows create one region that contains no rows.
    var table =
        cluster.createTable(
            Descriptors.newTable("tools", newFamily("d", 3), newFamily("e", 3)),
            "row20",
            "row20+",
            "row21");
    for (int i = 0; i < 40; i++) {
      String row = "row%02d".formatted(i);
      for (int version = 0; version <= i % 3; version++) {
        table.put(row, "d:name", PAST_MILLIS + version, "name " + i + "." + version);
      }
      table.put(row, "d:\\x00\\xFF", PAST_MILLIS, "\\x09\\x0A\\x5C" + i);
      table.put(row, "e:q", PAST_MILLIS + i, "");
    }
    table.flush();
    byte[] familyD = toBytes("d");
    table.mutate(new Delete(toBytes("row02")).addColumn(familyD, toBytes("name"), PAST_MILLIS + 1));
    table.mutate(
        new Delete(toBytes("row05")).addColumns(familyD, toBytes("name"), PAST_MILLIS + 1));
    table.mutate(new Delete(toBytes("row08")).addFamilyVersion(familyD, PAST_MILLIS));
    table.mutate(new Delete(toBytes("row11"), PAST_MILLIS + 99));
    corpus.addSnapshot("tools", table, fullScan().withMaxVersions(1));

    writeExportOutput("plain");
    writeExportOutput("block", COMPRESS_OPTION + "=true", COMPRESS_OPTION + ".type=BLOCK");
    writeExportOutput(
        "raw-batched",
        "-Dhbase.mapreduce.include.deleted.rows=true",
        "-Dhbase.export.scanner.batch=2");
    writeHashTableOutput("default", "--batchsize=300");
    writeHashTableOutput("all-versions", "--batchsize=300", "--versions=99", "--numhashfiles=2");
    writeImportTsvOutput();
  }

  private void writeExportOutput(String name, String... options) throws Exception {
    String source = "tools/export/" + name;
    runTool(
        new Export(), options, "tools", toUri(source), Integer.toString(Descriptors.ALL_VERSIONS));
    var importedTable =
        cluster.createTable(Descriptors.newAllVersionsTable("imported-" + name, FAMILIES));
    cluster.runTool(new Import(), importedTable.name.toString(), toUri(source));
    corpus.addExpectedScan(source, null, importedTable, fullScan());
  }

  private void writeHashTableOutput(String name, String... options) throws Exception {
    runTool(
        new HashTable(cluster.copyConfiguration()),
        options,
        "tools",
        toUri("tools/hashtable/" + name));
  }

  private void writeImportTsvOutput() throws Exception {
    var text = new StringBuilder();
    for (int i = 0; i < 30; i++) {
      String note = i % 4 == 0 ? "" : "\"caf\u00e9\", " + i;
      text.append("row%02d\tname %d\t%s\t%d\n".formatted(i * 7 % 30, i, note, i * i));
    }
    String input = "tools/importtsv/input.tsv";
    String output = "tools/importtsv/hfiles";
    Files.createDirectories(corpus.resolvePath(input).getParent());
    Files.writeString(corpus.resolvePath(input), text);
    var table =
        cluster.createTable(Descriptors.newAllVersionsTable("importtsv", FAMILIES), "row15");
    cluster.runTool(
        new ImportTsv(),
        "-Dimporttsv.columns=HBASE_ROW_KEY,d:name,d:note,e",
        "-Dimporttsv.timestamp=" + PAST_MILLIS,
        "-Dimporttsv.bulk.output=" + toUri(output),
        table.name.toString(),
        toUri(input));
    table.bulkLoad(corpus.resolvePath(output));
    corpus.addExpectedScan(output, null, table, fullScan());
  }

  private void runTool(Tool tool, String[] options, String... operands) throws Exception {
    var args = new ArrayList<>(List.of(options));
    args.addAll(List.of(operands));
    cluster.runTool(tool, args.toArray(String[]::new));
  }

  private String toUri(String source) {
    return corpus.resolvePath(source).toUri().toString();
  }
}
