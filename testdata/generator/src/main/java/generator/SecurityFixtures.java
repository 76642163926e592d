package generator;

import static generator.Descriptors.newFamily;
import static generator.TestTable.newPut;
import static generator.ThreadLocalClock.FUTURE_MILLIS;
import static generator.ThreadLocalClock.PAST_MILLIS;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.security.access.AccessController;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.visibility.CellVisibility;
import org.apache.hadoop.hbase.security.visibility.VisibilityClient;
import org.apache.hadoop.hbase.security.visibility.VisibilityConstants;
import org.apache.hadoop.hbase.security.visibility.VisibilityController;

/** Writes the fixtures with visibility labels and ACLs. A superuser scans the expected cells. */
record SecurityFixtures(CorpusWriter corpus, MiniCluster cluster) {
  static MiniCluster startCluster() throws Exception {
    var conf = SiteConfiguration.create();
    conf.setBoolean("hbase.security.authorization", true);
    for (String serverRole : List.of("master", "region")) {
      conf.setStrings(
          "hbase.coprocessor." + serverRole + ".classes",
          AccessController.class.getName(),
          VisibilityController.class.getName());
    }
    return new MiniCluster(conf);
  }

  void writeAll() throws Exception {
    while (!cluster.admin.tableExists(VisibilityConstants.LABELS_TABLE_NAME)
        || !cluster.admin.isTableAvailable(VisibilityConstants.LABELS_TABLE_NAME)) {
      Thread.sleep(100);
    }
    try {
      VisibilityClient.addLabels(cluster.connection, new String[] {"a", "b"});
    } catch (Throwable error) {
      throw new IllegalStateException("cannot add the visibility labels a and b", error);
    }
    writeVisibilityLabels();
    writeMarkerPairs();
    writeUnsupportedCells();
  }

  private void writeVisibilityLabels() throws Exception {
    var rows =
        new ArrayList<>(
            List.of(
                "P1:a / P1:b",
                "P1 P2:a P3:b / C3:a",
                "P1:a&b / C1:b&a",
                "P1:a|b / C1:b|a",
                "P1:a&b / C1:a",
                "P1:a|b / C1:a",
                "P1:!a / C1:a",
                "P1 P2:a / F3:a F1"));
    for (String put : List.of("P1", "P1:a")) {
      for (String marker : List.of("D1", "C1", "C2", "V1", "F1")) {
        for (String label : List.of("", ":a", ":b")) {
          rows.add(put + " / " + marker + label);
        }
      }
    }
    var table = cluster.createTable(Descriptors.newTable("rule-visibility", newFamily("f", 3)));
    MutationScript.apply(table, PAST_MILLIS, List.of("f"), rows.toArray(String[]::new));
    corpus.addSnapshot("rule-visibility", table);
  }

  /**
   * Writes every pair of delete markers over two timestamps and three labels, with and without
   * NEW_VERSION_BEHAVIOR.
   */
  private void writeMarkerPairs() throws Exception {
    var markers = new ArrayList<String>();
    for (String marker : List.of("F2", "V2", "C3", "D3", "C2", "D2")) {
      List.of("", ":a", ":b").forEach(label -> markers.add(marker + label));
    }
    var rows = new ArrayList<String>();
    for (String puts : List.of("P1 P2", "P1:a P2:a", "P1 P2:b P3:a")) {
      for (int i = 0; i < markers.size(); i++) {
        for (String secondMarker : markers.subList(i + 1, markers.size())) {
          // Avoids an HBase bug: the coprocessor discards a column marker at the next version
          // marker.
          if (!(markers.get(i).startsWith("C") && secondMarker.startsWith("D"))) {
            rows.add(puts + " / " + markers.get(i) + " " + secondMarker);
          }
        }
      }
    }
    rows.addAll(List.of("P1 P2:a / D2:b / P3 / D2:a D3", "P2:a / D3:a C2:b D2", "P2 / C2:b D2:a"));
    var table =
        cluster.createTable(
            Descriptors.newTable(
                "rule-visibility-pairs",
                newFamily("f", 3),
                newFamily("n", 2).setNewVersionBehavior(true)));
    MutationScript.apply(table, PAST_MILLIS, List.of("f", "n"), rows.toArray(String[]::new));
    corpus.addSnapshot("rule-visibility-pairs", table);
  }

  /** Writes seven cells that Bigtable cannot store without loss, and four that it can. */
  private void writeUnsupportedCells() throws Exception {
    var table = cluster.createTable(Descriptors.newTable("unfit", newFamily("f", 1)));
    table.put("fit", "f:q", PAST_MILLIS, "fit");
    table.put("key".repeat(2000).substring(0, 4096), "f:q", PAST_MILLIS, "fit");
    table.put("key".repeat(2000).substring(0, 4097), "f:q", PAST_MILLIS, "long key");
    table.put("qualifier", "f:" + "q".repeat(16_384), PAST_MILLIS, "fit");
    table.put("qualifier", "f:" + "q".repeat(16_385), PAST_MILLIS, "long qualifier");
    table.put("timestamp", "f:milliseconds", PAST_MILLIS, "fit");
    table.put("timestamp", "f:nanoseconds", PAST_MILLIS * 1_000_000 + 123_456, "nanoseconds");
    table.put("timestamp", "f:reversed", Long.MAX_VALUE - PAST_MILLIS, "reversed");
    table.mutate(newPut("tag", "f:ttl", FUTURE_MILLIS, "cell TTL").setTTL(60_000));
    table.mutate(
        newPut("tag", "f:label", PAST_MILLIS, "label").setCellVisibility(new CellVisibility("a")));
    table.mutate(
        newPut("tag", "f:acl", PAST_MILLIS, "ACL")
            .setACL("reader", new Permission(Permission.Action.READ)));
    corpus.addSnapshot("unfit", table);
  }
}
